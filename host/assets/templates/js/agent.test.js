import assert from "node:assert/strict";
import { test } from "node:test";
import { TestHost } from "warren/testing";
import agent from "./agent.js";

test("reverses", async () => {
  const host = new TestHost(agent);
  assert.equal((await host.send("abc")).state, "completed");
  assert.equal(host.artifacts[0]?.text, "cba");
});
