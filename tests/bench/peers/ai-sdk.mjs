// Prints the median CPU seconds of a turn of the agent in the current directory, in warm Node.js.
// Usage: node ai-sdk.mjs TEXT TOKEN_COUNT

import path from "node:path";

const WARM_UP_TURNS = 30;
const MEASURED_TURNS = 15;

const [text, tokenCount] = process.argv.slice(2);
const nodeFetch = globalThis.fetch;
const { default: agent } = await import(path.resolve("agent.ts"));
const { TestHost } = await import(path.resolve(".warren/sdk/src/testing.ts"));
// The SDK would send requests to the TestHost, and these are for the model server.
globalThis.fetch = nodeFetch;

async function measureTurn() {
  const host = new TestHost(agent);
  const start = process.cpuUsage();
  await host.send(text);
  const { user, system } = process.cpuUsage(start);
  const chunkCount = host.artifacts[0].parts.filter((part) => part.text).length;
  if (chunkCount !== Number(tokenCount)) throw new Error(`expected ${tokenCount} tokens, got ${chunkCount}`);
  return (user + system) / 1e6;
}

const samples = [];
for (let index = 0; index < WARM_UP_TURNS + MEASURED_TURNS; index++) samples.push(await measureTurn());
console.log(samples.slice(WARM_UP_TURNS).sort((left, right) => left - right)[MEASURED_TURNS >> 1]);
