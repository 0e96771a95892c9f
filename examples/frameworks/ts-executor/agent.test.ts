import assert from "node:assert/strict";
import { test } from "node:test";
import { TestHost } from "warren/testing";
import agent from "./agent.ts";

test("asks for text and reverses it", async () => {
  const host = new TestHost(agent);
  assert.equal((await host.send("reverse")).state, "input-required");
  assert.equal((await host.send("Hello, A2A!")).state, "completed");
  assert.equal(host.artifacts[0]?.text, "!A2A ,olleH");
});
