// What only the JavaScript TestHost does. `fixtures.test.js` covers what it shares with the real host.

import assert from "node:assert/strict";
import { test } from "node:test";
import { TestHost } from "warren/testing";
import agent from "./agent.js";

async function runOps(host, ...ops) {
  await host.send(ops.map((data) => ({ data })));
  const results = host.artifacts.filter(({ name }) => name === "result").map(({ data }) => data.error ?? data.ok);
  return results.slice(-ops.length);
}

test("canceled tasks are recorded", async () => {
  const host = new TestHost(agent, { onSend: () => ({ state: "completed" }) });
  await runOps(host, { op: "cancel-task", address: "peer", taskId: "t" });
  assert.deepEqual(host.canceled, [["peer", "t"]]);
});

test("keys are listed past one page", async () => {
  const host = new TestHost(agent);
  const keys = Array.from({ length: 2000 }, (_, number) => String(10_000 + number));
  for (const key of keys) host.stored.agent.set(key, new Uint8Array());
  assert.deepEqual(await runOps(host, { op: "state-keys" }), [keys]);
});

test("exceptions reach the test", async () => {
  await assert.rejects(runOps(new TestHost(agent), { op: "throw", text: "expected failure" }), /expected failure/);
});

test("fetch reaches onHttp, for each hop of a redirect", async () => {
  const urls = [];
  const onHttp = ({ url }) =>
    urls.push(url) === 1 ? { status: 302, headers: { location: "/new" } } : { body: "found" };
  const op = { op: "fetch", url: "http://127.0.0.1:9/old" };
  assert.deepEqual(await runOps(new TestHost(agent, { onHttp }), op), ["found"]);
  assert.deepEqual(urls, ["http://127.0.0.1:9/old", "http://127.0.0.1:9/new"]);
  assert.match((await runOps(new TestHost(agent), op))[0], /not granted: give the TestHost `onHttp`/);
});
