/** Under `warren test`: runs a turn in the built plugin, and answers the host's calls from a `TestHost`. */

import { connect } from "node:net";
import { createInterface } from "node:readline";
import type { Json } from "../content.ts";
import type * as wit from "../contract.ts";
import { HostError } from "../host.ts";
import { Outcome } from "../outcome.ts";
import { decodeValue, encodeValue } from "./codec.ts";

/** Under `warren test`, the plugin threw or trapped, or the host cannot run the turn as the test describes it. */
export class SandboxError extends Error {
  override name = "SandboxError";
}

export interface TurnOptions {
  /** Null runs the cancel handler. */
  message: wit.Message | null;
  /** Null accepts any plugin. */
  manifest: string | null;
  skill: string | undefined;
  hasPeerMock: boolean;
}

/** The outcome of a cancel handler is `completed`. An exception in a mock aborts the turn and reaches the test. */
export async function runTurn(path: string, imports: wit.Imports, options: TurnOptions): Promise<Outcome> {
  const request = createRequest(imports, options);
  const handlers = createHandlers(imports);
  const { promise, resolve, reject } = Promise.withResolvers<Outcome>();
  const socket = connect(path);
  const writeMessage = (message: Json) => socket.write(`${JSON.stringify(message)}\n`);

  function handleLine(line: string): void {
    const { id, method, params } = JSON.parse(line);
    if (method === "finish") {
      resolve(decodeOutcome(params[0]));
      return;
    }
    const handler = handlers[method];
    if (!handler) throw new SandboxError(`this SDK does not know the call ${method}; use the one in .warren/sdk`);
    let result: Json;
    try {
      result = { Ok: encodeValue(handler(...decodeValue(params))) };
    } catch (error) {
      if (!(error instanceof HostError)) throw error;
      result = { Err: { code: error.code, message: error.message } };
    }
    if (id !== null) writeMessage({ id, result });
  }

  createInterface({ input: socket })
    .on("line", (line) => Promise.try(handleLine, line).catch(reject))
    .on("error", reject);
  socket.on("close", () => reject(new SandboxError("the host closed the connection during the turn")));
  writeMessage(request);
  return promise.finally(() => socket.destroy());
}

function decodeOutcome(result: Json): Outcome {
  if ("Err" in result) throw new SandboxError(result.Err);
  const { tag, val }: wit.Outcome = decodeValue(result.Ok ?? { Completed: null });
  // Assigned as it is, so that the outcome equals the one that a native run returns.
  return Object.assign(new Outcome(tag, null), { lowered: val });
}

function createRequest({ task, settings, models, agents }: wit.Imports, options: TurnOptions): Json {
  return encodeValue({
    ...options,
    caller: task.caller(),
    scopes: task.scopes(),
    requestMetadata: task.requestMetadata(),
    acceptedOutputModes: task.acceptedOutputModes(),
    activeExtensions: task.activeExtensions(),
    restarts: task.restarts(),
    saved: task.saved(),
    settings: settings.all(),
    models: models.granted(),
    peers: agents.granted(),
  });
}

function createHandlers(imports: wit.Imports): Record<string, (...params: Json[]) => unknown> {
  const { task, log, state, http, models, tools, agents } = imports;
  const toBytes = (values: number[] | null) => values && Uint8Array.from(values);
  const responses: wit.HttpResponse[] = [];
  return {
    "log.write": (level, text) => log.write(level.toLowerCase(), text),
    "task.working": (progress) => task.working(progress),
    "task.emit": (artifact, append, lastChunk) => task.emit(artifact, append, lastChunk, null),
    "task.checkpoint": (saved) => task.checkpoint(Uint8Array.from(saved)),
    "task.history": (limit) => task.history(limit),
    "task.artifacts": () => task.artifacts(),
    "task.receive": (waitMs) => task.receive(waitMs),
    "state.get": (scope, key) => state.get(scope.toLowerCase(), key),
    "state.set": (scope, key, value) => state.set(scope.toLowerCase(), key, toBytes(value)),
    "state.swap": (scope, key, expected, value) =>
      state.compareAndSwap(scope.toLowerCase(), key, toBytes(expected), toBytes(value)),
    "state.keys": (scope, prefix, after) => state.keys(scope.toLowerCase(), prefix, after),
    "http.send": (request) => {
      const response = http.send(request);
      return { status: response.status(), headers: response.headers(), bodyId: responses.push(response) - 1 };
    },
    "http.read": (bodyId) => responses[bodyId]?.read(),
    "models.start": (model, request) => {
      const completion = models.start(model, request).finish();
      return { chunks: [completion.answer.text], completion };
    },
    "tools.granted": () => tools.granted(),
    "tools.call": (server, name, json) => tools.call(server, name, json),
    "agents.send": (address, request) => agents.send(address, request).wait(),
    "agents.cancel": (address, taskId) => agents.cancelTask(address, taskId ?? undefined),
  };
}
