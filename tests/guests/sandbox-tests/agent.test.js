import assert from "node:assert/strict";
import { test } from "node:test";
import { completed } from "warren";
import { BUILT_PLUGIN, TestHost } from "warren/testing";
import agent from "./agent.js";

test("sandbox: the mock answers fetch at the URL from env", async () => {
  const onHttp = ({ url, body }) => ({ body: `${url}=${new TextDecoder().decode(body)}` });
  const outcome = await new TestHost(BUILT_PLUGIN, { onHttp }).send("a b");
  assert.deepEqual(outcome, completed("https://service.example.com/a=a https://service.example.com/b=b"));
});

test("sandbox: an async mock is refused", async () => {
  await assert.rejects(new TestHost(agent, { onHttp: async () => ({}) }).send("a"), /must be synchronous/);
});

test("sandbox: an exception in a mock reaches the test", async () => {
  const host = new TestHost(agent, { onHttp: () => assert.fail("unexpected request") });
  await assert.rejects(host.send("a"), { name: "AssertionError" });
});

test("sandbox: a request without a mock is denied", async () => {
  await assert.rejects(new TestHost(agent).send("a"), { name: "SandboxError", message: /onHttp/ });
});

test("native: a global variable counts the turns", async () => {
  const host = new TestHost(agent, { skill: "count-turns" });
  await host.send("first");
  assert.equal((await host.send("second")).text, "turn 2");
});
