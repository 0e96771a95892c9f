// Admin API client. The token is kept in `sessionStorage`, and is sent only in the headers of these requests.

import { buildQueryString } from "./router.js";

/** @import { Query } from "./router.js" */
/** @import * as T from "./types.js" */

const BASE_URL = new URL("../", import.meta.url).href;
const TOKEN_STORAGE_KEY = "warren.token";

/** Prevents a hung connection from blocking a view indefinitely. */
const READ_TIMEOUT_MS = 30_000;

export const session = {
  /** Dispatches `end` on sign-out, and when a request returns HTTP 401. */
  events: new EventTarget(),
  isOpen: () => sessionStorage.getItem(TOKEN_STORAGE_KEY) !== null,

  /** @param {string} token */
  async open(token) {
    if (!/^[ -~]+$/.test(token)) throw new Error("The token must contain only printable ASCII characters.");
    await sendRequest("tenants", { headers: { authorization: `Bearer ${token}` } });
    sessionStorage.setItem(TOKEN_STORAGE_KEY, token);
  },

  end() {
    sessionStorage.removeItem(TOKEN_STORAGE_KEY);
    session.events.dispatchEvent(new Event("end"));
  },
};

/**
 * Preserves integers above `Number.MAX_SAFE_INTEGER`, which data parts may contain.
 * @param {string} text
 */
export function parseJson(text) {
  const { rawJSON } = /** @type {JSON & { rawJSON(text: string): unknown }} */ (JSON);
  /** @type {(key: string, value: unknown, context?: { source: string }) => unknown} */
  const reviveValue = (_, value, context) =>
    context && typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER ? rawJSON(context.source) : value;
  return JSON.parse(text, reviveValue);
}

/**
 * @param {string} path
 * @param {RequestInit & { headers?: Record<string, string> }} options
 */
async function sendRequest(path, options) {
  const headers = { authorization: `Bearer ${sessionStorage.getItem(TOKEN_STORAGE_KEY)}`, ...options.headers };
  const response = await fetch(`${BASE_URL}admin/${path}`, { ...options, headers }).catch((cause) => {
    throw new Error("The host is unreachable.", { cause });
  });
  if (response.ok) return response;
  if (response.status === 401 && session.isOpen()) session.end();
  const errorBody = await response.json().catch(() => null);
  throw new Error(errorBody?.error?.message ?? `The host returned HTTP status ${response.status}.`);
}

/**
 * @param {string} path
 * @param {Query} query
 */
async function getJson(path, query = {}) {
  const response = await sendRequest(path + buildQueryString(query), { signal: AbortSignal.timeout(READ_TIMEOUT_MS) });
  return parseJson(await response.text());
}

/**
 * @param {unknown} value
 * @returns {{ method: string, body: string, headers: Record<string, string> }}
 */
const buildPostOptions = (value) => ({
  method: "POST",
  body: JSON.stringify(value),
  headers: { "content-type": "application/json", "a2a-version": "1.0" },
});

/** @type {(tenant: string, name: string) => string} */
const getPluginPath = (tenant, name) => `tenants/${encodeURIComponent(tenant)}/plugins/${encodeURIComponent(name)}`;

/** @type {(id: string) => string} */
const getTaskPath = (id) => `tasks/${encodeURIComponent(id)}`;

/** @type {(path: string) => string} */
export const getPublicUrl = (path) => BASE_URL + path.slice(1);

/** @type {(tenant?: string) => Promise<T.Overview>} */
export const getOverview = (tenant) => getJson("tenants", { tenant });

/** @type {(tenant: string, name: string) => Promise<T.DeploymentHistory>} */
export const getDeploymentHistory = (tenant, name) => getJson(getPluginPath(tenant, name));

/** @type {(tenant: string, name: string, file: File) => Promise<{ version: string }>} */
export const deployPlugin = async (tenant, name, file) =>
  (await sendRequest(getPluginPath(tenant, name), { method: "PUT", body: file })).json();

/** @type {(tenant: string, name: string, version: string) => Promise<unknown>} */
export const rollBackPlugin = (tenant, name, version) =>
  sendRequest(`${getPluginPath(tenant, name)}/rollback${buildQueryString({ version })}`, { method: "POST" });

/** @type {(query: Query) => Promise<T.TaskPage>} */
export const listTasks = (query) => getJson("tasks", query);

/** @type {(id: string) => Promise<T.TaskDetail>} */
export const getTask = (id) => getJson(getTaskPath(id));

/** @type {(id: string, after: number) => Promise<T.Timeline>} */
export const getTimeline = (id, after) => getJson(`${getTaskPath(id)}/timeline`, { after });

/** @type {(id: string) => Promise<unknown>} */
export const cancelTask = (id) => sendRequest(`${getTaskPath(id)}/cancel`, { method: "POST" });

/** @type {(query: Query) => Promise<{ lines: T.LogLine[], cursor: string }>} */
export const getLogs = (query) => getJson("logs", query);

/** @type {(query: Query) => Promise<T.Usage>} */
export const getUsage = (query) => getJson("usage", query);

/** @type {(basePath: string, message: T.Message) => Promise<T.RouteExplanation>} */
export const explainRoute = async (basePath, message) =>
  (await sendRequest(`route${basePath}`, buildPostOptions({ message }))).json();

/**
 * Sends a message as the operator, and yields the events of the turn that it starts.
 * @param {string} basePath
 * @param {T.Message} message
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<T.StreamEvent>}
 */
export async function* streamMessage(basePath, message, signal) {
  const rpcRequest = { jsonrpc: "2.0", id: 1, method: "SendStreamingMessage", params: { message } };
  const response = await sendRequest(`playground${basePath}`, { ...buildPostOptions(rpcRequest), signal });
  const isStream = response.headers.get("content-type")?.startsWith("text/event-stream");
  for await (const text of isStream && response.body ? readEventData(response.body) : [await response.text()]) {
    const { result, error } = parseJson(text);
    if (error) throw new Error(error.message);
    yield result;
  }
}

/**
 * The host writes each server-sent event's data on one line.
 * @param {ReadableStream<BufferSource>} body
 */
async function* readEventData(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let partialLine = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = chunk.value.split("\n");
    lines[0] = partialLine + lines[0];
    partialLine = lines.pop() ?? "";
    yield* lines.filter((line) => line.startsWith("data:")).map((line) => line.slice("data:".length));
  }
}
