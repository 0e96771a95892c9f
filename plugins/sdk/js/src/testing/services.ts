/** The host's imports other than `task`, implemented on the mocks of a `TestHost`. */

import { type Content, lowerParts, lowerReply, type Metadata, Parts, type Reply } from "../content.ts";
import type * as wit from "../contract.ts";
import { HostError, toUint8Array } from "../host.ts";
import type { Peer, SendOptions, TaskState } from "../services/agents.ts";
import { KEYS_PER_CALL } from "../services/state.ts";
import type { Tool } from "../services/tools.ts";
import {
  checkChatRequest,
  checkJsonObject,
  checkStateEntry,
  normalizeContainer,
  normalizeHttpRequest,
  toLowerCaseNames,
} from "./validation.ts";

/** A service with no mock is denied, as on a real host. */
export interface ServiceMocks {
  onHttp?(request: wit.HttpRequest): { status?: number; headers?: Record<string, string>; body?: string | Uint8Array };
  /** Granted under the name `default`. */
  onChat?(request: wit.ChatRequest): string | wit.Answer;
  tools?: Tool[];
  onTool?(server: string, name: string, input: Metadata): { parts: Content; isError?: boolean };
  agents?: Peer[];
  onSend?(address: string, message: Parts, options: SendOptions): PeerTurn;
}

export interface PeerTurn {
  state: TaskState;
  message?: Reply;
  artifacts?: Content[];
  taskId?: string;
}

function requireMock<P extends unknown[], T>(mock: ((...params: P) => T) | undefined, name: string) {
  if (mock === undefined) throw new HostError("denied", `not granted: give the TestHost \`${name}\``);
  return (...params: P): T => {
    const result = mock(...params);
    if (result instanceof Promise) throw new TypeError(`\`${name}\` returned a promise; a mock must be synchronous`);
    return result;
  };
}

/** A mock has returned by the time its call starts, so nothing waits on the pollable. */
const subscribe = (): wit.Pollable => ({});

function toPending<T>(result: T): wit.Pending<T> {
  return { wait: () => result, subscribe };
}

export function createMessage(reply: wit.Reply, role: "user" | "agent"): wit.Message {
  return { ...reply, id: crypto.randomUUID(), role, referenceTaskIds: [] };
}

export function isInterrupted(state: string): boolean {
  return state === "input-required" || state === "auth-required";
}

export function createStateImports(stored: Record<wit.Scope, Map<string, Uint8Array>>): wit.Imports["state"] {
  const compareKeys = (left: string, right: string): number => Buffer.compare(Buffer.from(left), Buffer.from(right));
  const imports: wit.Imports["state"] = {
    get(scope, key) {
      checkStateEntry(key);
      const value = stored[scope].get(key);
      return value && new Uint8Array(value);
    },
    set(scope, key, value) {
      checkStateEntry(key, value);
      if (value) stored[scope].set(key, new Uint8Array(value));
      else stored[scope].delete(key);
    },
    compareAndSwap(scope, key, expected, value) {
      checkStateEntry(key, value);
      const current = stored[scope].get(key);
      const matches = current && expected ? Buffer.compare(current, expected) === 0 : !current && !expected;
      if (matches) imports.set(scope, key, value);
      return matches;
    },
    keys(scope, prefix, after) {
      checkStateEntry(prefix);
      const keys = [...stored[scope].keys()].filter((key) => key.startsWith(prefix)).sort(compareKeys);
      return keys.filter((key) => !after || compareKeys(key, after) > 0).slice(0, KEYS_PER_CALL);
    },
  };
  return imports;
}

export function createHttpImports(mocks: ServiceMocks): wit.Imports["http"] {
  const send: wit.Imports["http"]["send"] = (request) => {
    const normalized = normalizeHttpRequest(request);
    const { status = 200, headers = {}, body = "" } = requireMock(mocks.onHttp, "onHttp")(normalized);
    const chunks = [toUint8Array(body)];
    const headerList = toLowerCaseNames(Object.entries(headers));
    return { status: () => status, headers: () => headerList, read: () => chunks.pop(), subscribe };
  };
  return { send, begin: (request) => toPending(send(request)) };
}

export function createModelImports(mocks: ServiceMocks): wit.Imports["models"] {
  const start: wit.Imports["models"]["start"] = (_model, request) => {
    const onChat = requireMock(mocks.onChat, "onChat");
    checkChatRequest(request);
    const response = onChat(request);
    const answer = typeof response === "string" ? { text: response, toolCalls: [] } : response;
    const finishReason = answer.toolCalls.length > 0 ? "tool_calls" : "stop";
    const deltas = [answer.text].filter(Boolean);
    return {
      next: () => deltas.pop(),
      finish: () => ({ answer, finishReason, inputTokens: 0n, outputTokens: 0n }),
      subscribe,
    };
  };
  return { granted: () => (mocks.onChat ? ["default"] : []), start, begin: start };
}

export function createToolImports(mocks: ServiceMocks): wit.Imports["tools"] {
  const call: wit.Imports["tools"]["call"] = (server, name, json) => {
    const onTool = requireMock(mocks.onTool, "onTool");
    checkJsonObject("arguments", json);
    const { parts, isError = false } = onTool(server, name, JSON.parse(json));
    return { parts: lowerParts(parts), isError };
  };
  return {
    granted: () => (mocks.tools ?? []).map((tool) => ({ ...tool, inputSchema: JSON.stringify(tool.inputSchema) })),
    call,
    begin: (server, name, json) => toPending(call(server, name, json)),
  };
}

export function createAgentImports(
  mocks: ServiceMocks,
  canceled: [string, string | undefined][],
): wit.Imports["agents"] {
  return {
    granted: () => (mocks.agents ?? []).map((peer) => ({ ...peer, card: JSON.stringify(peer.card ?? {}) })),
    send(address, { message, skill, taskId, contextId }) {
      const onSend = requireMock(mocks.onSend, "onSend");
      const options = { skill: skill || undefined, taskId: taskId || undefined, contextId: contextId || undefined };
      const turn = onSend(address, new Parts(normalizeContainer(message).parts), options);
      return createEndedCall(turn, () => canceled.push([address, turn.taskId]));
    },
    ready(calls) {
      if (calls.length === 0) throw new HostError("invalid", "`ready` needs at least one call");
      return 0;
    },
    cancelTask(address, taskId) {
      if (!mocks.agents?.length) requireMock(mocks.onSend, "onSend");
      canceled.push([address, taskId]);
    },
  };
}

/** The call's updates are its artifacts, then its status. */
function createEndedCall(turn: PeerTurn, recordCancel: () => void): wit.Call {
  const message = turn.message === undefined ? null : createMessage(lowerReply(turn.message), "agent");
  let status: wit.Status = { state: turn.state, message };
  const artifacts = (turn.artifacts ?? []).map((content, index) => ({
    ...lowerReply(content),
    id: `artifact-${index + 1}`,
    name: null,
    description: null,
  }));
  const updates: wit.Update[] = artifacts.map((artifact) => ({
    tag: "artifact",
    val: { artifact, append: false, lastChunk: true },
  }));
  updates.push({ tag: "status", val: status });
  return {
    next: () => updates.shift(),
    wait() {
      updates.length = 0;
      return { taskId: turn.taskId, contextId: "test-context", status, artifacts };
    },
    cancel() {
      recordCancel();
      if (!isInterrupted(status.state)) return;
      status = { state: "canceled", message: null };
      updates.push({ tag: "status", val: status });
    },
    subscribe,
  };
}
