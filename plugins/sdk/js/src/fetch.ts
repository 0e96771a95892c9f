/** `fetch` over the host's `http` import, in the sandbox and under `TestHost`. The host checks each hop of a redirect. */

import type { HttpResponse } from "./contract.ts";
import { awaitCall, callHost, checkText, closeOperation, HostError, scheduler } from "./host.ts";

/** For the response to begin, and for each later chunk, as in Node.js. */
const TIMEOUT_MS = 300_000;
const MAX_REDIRECTS = 20;
const REDIRECT_STATUSES = [301, 302, 303, 307, 308];
const NULL_BODY_STATUSES = [204, 205, 304];
/** A body up to this size is read even if the caller ignores it, which frees its request in the host. */
const READ_AHEAD_BYTES = 64 << 10;
const BODY_HEADERS = ["content-encoding", "content-language", "content-location", "content-type"];
const CREDENTIAL_HEADERS = ["authorization", "cookie", "proxy-authorization"];

export async function fetchThroughHost(input: RequestInfo | URL, init?: RequestInit): Promise<Response> {
  const request = new Request(input, init);
  request.signal.throwIfAborted();
  if (request.url.startsWith("data:")) return decodeDataUrl(request.url);
  try {
    return await followRedirects(request, await readUpload(request));
  } catch (error) {
    throw error instanceof HostError ? createNetworkError(error) : error;
  }
}

function createNetworkError(cause: Error): TypeError {
  return new TypeError(`fetch failed: ${cause.message}`, { cause });
}

/** The contract takes a whole body, so a stream is read to its end first. */
function readUpload(request: Request): Promise<Uint8Array> {
  const { promise, resolve, reject } = Promise.withResolvers<Uint8Array>();
  const onAbort = (): void => reject(request.signal.reason);
  request.signal.addEventListener("abort", onAbort);
  request.bytes().then(resolve, reject);
  return promise.finally(() => request.signal.removeEventListener("abort", onAbort));
}

async function followRedirects(request: Request, upload: Uint8Array): Promise<Response> {
  const headers = new Headers(request.headers);
  // Nothing here decompresses a response.
  headers.delete("accept-encoding");
  if (!headers.has("accept")) headers.set("accept", "*/*");
  let { method, url } = request;
  let body = upload;
  for (let redirectCount = 0; ; redirectCount++) {
    url = url.replace(/#.*/s, "");
    const fields = [...headers].map(([name, value]): [string, string] => [name, checkText(value)]);
    const lowered = { method: checkText(method), url, headers: fields, body, timeoutMs: TIMEOUT_MS };
    const incoming = await awaitCall(({ http }) => http.begin(lowered), request.signal);
    const status = incoming.status();
    const responseHeaders = new Headers(incoming.headers());
    const location =
      REDIRECT_STATUSES.includes(status) && request.redirect !== "manual" && responseHeaders.get("location");
    const hasBody = !location && method !== "HEAD" && !NULL_BODY_STATUSES.includes(status);
    if (!hasBody) closeOperation(incoming);
    if (!location) {
      const stream = hasBody ? createBodyStream(incoming, request.signal) : null;
      return Object.defineProperties(new Response(stream, { status, headers: responseHeaders }), {
        url: { value: url },
        redirected: { value: redirectCount > 0 },
        type: { value: "basic" },
      });
    }
    if (request.redirect === "error") throw createNetworkError(new Error('a redirect, with `redirect: "error"`'));
    if (redirectCount === MAX_REDIRECTS) throw createNetworkError(new Error(`more than ${MAX_REDIRECTS} redirects`));
    const target = new URL(location, url);
    if (target.origin !== new URL(url).origin) for (const name of CREDENTIAL_HEADERS) headers.delete(name);
    if (status === 303 ? method !== "HEAD" : status <= 302 && method === "POST") {
      [method, body] = ["GET", new Uint8Array()];
      for (const name of BODY_HEADERS) headers.delete(name);
    }
    url = target.href;
  }
}

function createBodyStream(incoming: HttpResponse, signal: AbortSignal): ReadableStream<Uint8Array> {
  let isOpen = true;
  let controller: ReadableByteStreamController;
  const close = (): void => {
    if (isOpen) closeOperation(incoming);
    isOpen = false;
    signal.removeEventListener("abort", onAbort);
  };
  const closeWithError = (error: unknown): void => {
    close();
    controller.error(error);
  };
  const onAbort = (): void => closeWithError(signal.reason);
  const readChunk = (): void => {
    if (!isOpen) return;
    try {
      const chunk = callHost(() => incoming.read());
      if (chunk?.length) controller.enqueue(chunk as Uint8Array<ArrayBuffer>);
      else if (chunk) void pull();
      else {
        close();
        controller.close();
        controller.byobRequest?.respond(0);
      }
    } catch (error) {
      closeWithError(error instanceof HostError ? createNetworkError(error) : error);
    }
  };
  const pull = (): Promise<void> => scheduler.waitUntilReady(incoming).then(readChunk);
  const start = (streamController: ReadableByteStreamController): void => {
    controller = streamController;
    if (signal.aborted) onAbort();
    else signal.addEventListener("abort", onAbort);
  };
  return new ReadableStream({ type: "bytes", start, pull, cancel: close }, { highWaterMark: READ_AHEAD_BYTES });
}

function decodeDataUrl(url: string): Response {
  const [, mediaType, base64Marker, payload] = /^data:([^,]*?)(;base64)?,([^#]*)/is.exec(url) ?? [];
  if (payload === undefined) throw createNetworkError(new Error("a data URL needs a comma"));
  const binary = unescape(payload);
  const headers = { "content-type": mediaType || "text/plain;charset=US-ASCII" };
  return new Response(Uint8Array.fromBase64(base64Marker ? binary : btoa(binary)), { headers });
}
