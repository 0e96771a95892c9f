// Runs the check that a message names, and returns its result as a data part. SERVER_URL is that of server.mjs.

import { Agent, agents, http, models, sleepAsync, tools } from "warren";
import { checks } from "./portable.js";

process.env.ASSIGNED = "at top level";
process.env.OVERRIDDEN = "at top level";
// On StarlingMonkey this awaits a promise of the engine's own.
await crypto.subtle.digest("SHA-256", new Uint8Array());
const topLevelValue = process.env.READ_AT_TOP_LEVEL ?? "unset";

const describeError = (action) => Promise.try(action).catch(String);

function createNestedError() {
  return new Error("outer", { cause: new TypeError("inner") });
}

const sandboxChecks = {
  waitAtBarrier: async (server) => (await http.getAsync(`${server}/barrier?name=overlap&count=7`)).textAsync(),
  async overlapHostCalls(server) {
    const fetchText = async () => (await fetch(`${server}/barrier?name=overlap&count=7`)).text();
    const [answer, output, report, ...texts] = await Promise.all([
      models.chatAsync("overlap").then((chat) => chat.finishAsync()),
      tools.callAsync("echo", "echo", { text: "overlap" }),
      agents.send("peer", "waitAtBarrier").waitAsync(),
      fetchText(),
      sandboxChecks.waitAtBarrier(server),
      sleepAsync(5).then(fetchText),
      new Promise((resolve) => setTimeout(resolve, 10)).then(fetchText),
    ]);
    return [answer.text, output.text, report.message.data, ...texts];
  },
  async fanOutPastLimit() {
    const indexes = Array.from({ length: 40 }, (_, index) => String(index));
    const chats = indexes.map(async (text) => (await (await models.chatAsync(text)).finishAsync()).text);
    const calls = indexes.map(async (text) => (await tools.callAsync("echo", "echo", { text })).text);
    return (await Promise.all([...chats, ...calls])).join() === [...indexes, ...indexes].join();
  },
  async relayChunks(server, task) {
    const stream = task.stream();
    for await (const text of (await fetch(`${server}/gated?name=relay`)).body.pipeThrough(new TextDecoderStream())) {
      stream.write(text);
    }
    return (await task.receiveAsync(1))?.text ?? "no message";
  },
  followUngrantedRedirect: (server) => describeError(() => fetch(`${server}/redirect?status=302&to=OTHER/echo`)),
  readEnvironment() {
    const { ASSIGNED, OVERRIDDEN, OPENAI_API_KEY } = process.env;
    return [ASSIGNED, OVERRIDDEN, OPENAI_API_KEY, topLevelValue];
  },
  formatForOtherLocales: () =>
    Promise.all([
      describeError(() => (1234.5).toLocaleString("de-DE")),
      describeError(() => new Date(0).toLocaleString("en-US", { timeZone: "Asia/Tokyo" })),
      describeError(() => "a2".localeCompare("a10", undefined, { numeric: true })),
    ]),
  returnData: (_server, _task, message) => ({ wrapped: message.data, big: 2n ** 64n - 1n }),
  returnParts: (_server, task, message) => task.artifact(message.parts.slice(1)),
  async logErrors() {
    Promise.reject(createNestedError());
    Promise.reject(new Error("handled in time")).catch(() => {});
    await sleepAsync(1);
    console.error("%s:", "caught", createNestedError());
    throw createNestedError();
  },
  importRsaKey() {
    const algorithm = { name: "RSASSA-PKCS1-v1_5", hash: "SHA-256" };
    return crypto.subtle
      .importKey("jwk", { kty: "RSA", n: "AQAB", e: "AQAB" }, algorithm, false, ["verify"])
      .catch((error) => error.name);
  },
  awaitForever: () => new Promise(() => {}),
};

const agent = new Agent({ name: "Web", inputModes: ["*/*"], outputModes: ["*/*"] });

agent.skill({ id: "check" }, async (task, message) => {
  const check = { ...checks, ...sandboxChecks }[message.text];
  return { data: await check(process.env.SERVER_URL, task, message) };
});

export default agent;
