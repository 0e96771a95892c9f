/** The real host's validation and normalization of a guest's calls, for `TestHost`. */

import type * as wit from "../contract.ts";
import { HostError } from "../host.ts";

const MAX_KEY_BYTES = 512;
const MAX_VALUE_BYTES = 4 << 20;
const MAX_METHOD_BYTES = 32;
const MAX_URL_BYTES = 16 << 10;
const MAX_HEADER_BYTES = 32 << 10;
/** What HTTP/2 adds to the size of each header. */
const HEADER_OVERHEAD_BYTES = 32;
const HTTP_TOKEN = /^[\w!#$%&'*+.^`|~-]+$/;
const HEADER_VALUE = /^[\t -~\x80-\uffff]*$/;
/** The host sets these itself. */
const REMOVED_HEADERS = [
  "connection",
  "content-length",
  "host",
  "http2-settings",
  "keep-alive",
  "proxy-authenticate",
  "proxy-authorization",
  "proxy-connection",
  "transfer-encoding",
  "upgrade",
];
const ALLOWED_CHAT_OPTIONS = [
  "frequency_penalty",
  "logit_bias",
  "max_completion_tokens",
  "max_tokens",
  "min_p",
  "parallel_tool_calls",
  "presence_penalty",
  "reasoning_effort",
  "response_format",
  "seed",
  "stop",
  "temperature",
  "tool_choice",
  "top_k",
  "top_p",
];

export function checkJsonObject(name: string, json: string | null | undefined): void {
  if (typeof json === "string" && !json.trimStart().startsWith("{")) {
    throw new HostError("invalid", `${name} must be a JSON object, not ${json.slice(0, 100)}`);
  }
}

/** Copies the parts, so that the handler's later mutations do not change its recorded output. */
export function normalizeContainer<T extends wit.Reply>(container: T): T {
  if (container.parts.length === 0) throw new HostError("invalid", "a message or artifact needs at least one part");
  for (const { metadata } of [container, ...container.parts]) checkJsonObject("metadata", metadata);
  const parts = container.parts.map(({ content, mediaType, filename, metadata }) => ({
    content: content.tag === "bytes" ? { ...content, val: new Uint8Array(content.val) } : content,
    mediaType: mediaType || null,
    filename: filename || null,
    metadata,
  }));
  return { ...container, parts };
}

function checkSize(name: string, size: number, limit: number): void {
  if (size > limit) throw new HostError("limit", `the size of the ${name} is ${size} bytes; the limit is ${limit}`);
}

export function checkStateEntry(key: string, value?: Uint8Array | null): void {
  checkSize("state key", Buffer.byteLength(key), MAX_KEY_BYTES);
  checkSize("state value", value?.length ?? 0, MAX_VALUE_BYTES);
}

export function toLowerCaseNames(headers: [string, string][]): [string, string][] {
  return headers.map(([name, value]) => [name.toLowerCase(), value]);
}

export function normalizeHttpRequest(request: wit.HttpRequest): wit.HttpRequest {
  const headerBytes = Buffer.byteLength(request.headers.flat().join(""));
  checkSize("method", Buffer.byteLength(request.method), MAX_METHOD_BYTES);
  checkSize("URL", Buffer.byteLength(request.url), MAX_URL_BYTES);
  checkSize("headers", headerBytes + request.headers.length * HEADER_OVERHEAD_BYTES, MAX_HEADER_BYTES);
  const url = URL.parse(request.url);
  if (!url || !["http:", "https:"].includes(url.protocol) || url.username || url.password) {
    throw new HostError("invalid", `the URL "${request.url}" must be http or https, with a host and no credentials`);
  }
  const method = request.method.trim().toUpperCase();
  if (!HTTP_TOKEN.test(method)) throw new HostError("invalid", `"${method}" is not an HTTP method`);
  const headers = toLowerCaseNames(request.headers).filter(([name]) => !REMOVED_HEADERS.includes(name));
  for (const [name, value] of headers) {
    if (!HTTP_TOKEN.test(name) || !HEADER_VALUE.test(value)) {
      throw new HostError("invalid", `the header "${name}" has characters that HTTP does not allow`);
    }
  }
  return { ...request, method, headers };
}

export function checkChatRequest({ messages, options }: wit.ChatRequest): void {
  if (messages.length === 0) throw new HostError("invalid", "a chat needs at least one message");
  checkJsonObject("options", options);
  const unknownName = Object.keys(JSON.parse(options ?? "{}")).find((name) => !ALLOWED_CHAT_OPTIONS.includes(name));
  if (unknownName !== undefined) {
    const allowed = ALLOWED_CHAT_OPTIONS.join(", ");
    throw new HostError("invalid", `a plugin cannot set the option ${unknownName}; the allowed options are ${allowed}`);
  }
}
