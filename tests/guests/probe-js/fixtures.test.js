// Runs the cases of `tests/fixtures` on the SDK's TestHost. The README there defines the format and the services.

import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { TestHost } from "warren/testing";
import agent from "./agent.js";

const SERVER_AUTHORITY = "service.example.com";
const RUNNER_TAGS = process.env.WARREN_TEST_SOCKET ? ["javascript", "warren-test"] : ["javascript"];

function loadCases() {
  const directory = process.env.FIXTURE_DIRECTORY;
  const names = globSync("*.json", { cwd: directory }).sort();
  assert.ok(directory && names.length > 0, "FIXTURE_DIRECTORY has no *.json file");
  const expandRepeat = (_, value) => value?.$repeat?.repeat(value.count) ?? value;
  const cases = names.flatMap((name) => {
    const text = readFileSync(join(directory, name), "utf8").replaceAll("$SERVER_URL", `http://${SERVER_AUTHORITY}`);
    return JSON.parse(text.replaceAll("$SERVER_AUTHORITY", SERVER_AUTHORITY), expandRepeat);
  });
  return cases.filter(({ skip = [] }) => !skip.some((tag) => RUNNER_TAGS.includes(tag)));
}

/** Returns `actual` without the object fields that `expected` lacks. */
function selectFields(actual, expected) {
  if (![actual, expected].every((value) => typeof value === "object" && value !== null)) return actual;
  if (Array.isArray(actual)) return actual.map((item, index) => selectFields(item, expected[index]));
  return Object.fromEntries(Object.entries(expected).map(([name, value]) => [name, selectFields(actual[name], value)]));
}

const createPeer = (address, skills) => ({ address, name: address, description: "", skills });

const MOCKS = {
  settings: { colour: "grün", sizes: [1, 2] },
  onHttp({ method, url, headers, body }) {
    const { "x-sent": sentHeader = "", ...otherHeaders } = Object.fromEntries(headers);
    assert.deepEqual([url, otherHeaders], [`http://${SERVER_AUTHORITY}/echo`, {}]);
    return { status: 418, headers: { "X-Seen": sentHeader }, body: `${method} ${new TextDecoder().decode(body)}` };
  },
  onChat: ({ messages, tools, options }) => ({
    text: `${messages.map(({ tag }) => tag).join(" ")} at ${JSON.parse(options).temperature}`,
    toolCalls: [{ id: "c1", name: tools[0].name, arguments: "{}" }],
  }),
  tools: [{ server: "adder", name: "add", description: "Adds", inputSchema: { type: "object" } }],
  onTool: (_server, _name, { numbers }) => ({ parts: String(numbers.reduce((sum, number) => sum + number)) }),
  agents: [
    createPeer("reverse", [{ id: "reverse-text", name: "", description: "", tags: [] }]),
    createPeer("peer", []),
  ],
  onSend(address, message, options) {
    assert.deepEqual(options, { skill: undefined, taskId: undefined, contextId: undefined });
    if (address === "peer") return { state: "input-required", message: "When?", taskId: "child" };
    return { state: "completed", artifacts: [[...message.text].reverse().join("")], taskId: "child" };
  },
};

const listResults = (host) => host.artifacts.filter(({ name }) => name === "result").map(({ data }) => data);

async function checkTurn(host, { steps, inbox = [], outcome: expected = { state: "completed" } }) {
  const earlierCount = listResults(host).length;
  host.given.inbox = inbox;
  const { state, text, lowered } = await host.send(steps.map(({ input }) => ({ data: input })));

  const actual = { state, text, metadata: JSON.parse(lowered?.metadata ?? "null") };
  assert.deepEqual(selectFields(actual, expected), expected);
  const results = listResults(host).slice(earlierCount);
  const stepsWithResult = steps.filter(({ input }) => input.op !== "end");
  assert.equal(results.length, stepsWithResult.length);
  for (const [index, step] of stepsWithResult.entries()) {
    const { ok, error } = results[index];
    assert.equal(error?.code, step.error, `step ${index}: ${JSON.stringify(results[index])}`);
    if ("expected" in step) assert.deepEqual(selectFields(ok, step.expected), step.expected);
  }
}

for (const { name, granted = true, turns, cancelRecord } of loadCases()) {
  test(name, async () => {
    const host = new TestHost(agent, granted ? { ...MOCKS } : {});
    for (const turn of turns) await checkTurn(host, turn);
    if (cancelRecord === undefined) return;
    await host.cancel();
    const record = new TextDecoder().decode(host.stored.agent.get("canceled/test-task"));
    assert.equal(record.split(":")[0], cancelRecord);
  });
}
