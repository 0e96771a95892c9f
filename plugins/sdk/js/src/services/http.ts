/** Outbound HTTP to the hosts that the operator granted. The host adds secrets, and does not follow redirects. */

import type { Json } from "../content.ts";
import type { HttpRequest, HttpResponse } from "../contract.ts";
import {
  awaitCall,
  callHost,
  checkText,
  clampU32,
  closeOperation,
  concatBytes,
  scheduler,
  toUint8Array,
} from "../host.ts";
import { parseJson, stringifyJson } from "../json.ts";

export interface Options {
  /** Added to the URL's query. */
  params?: Record<string, string | number | boolean>;
  headers?: Record<string, string>;
  body?: Uint8Array | string;
  /** Sent as the body, with its content type. */
  json?: Json;
  /** For the response to begin, and for each later chunk. The default is 30 seconds. */
  timeoutMs?: number;
}

export interface AsyncOptions extends Options {
  /** Abandons the request, until its response begins. After that, use `close`. */
  signal?: AbortSignal;
}

/** Iterate over it to stream the body, or read it whole with `bytes`, `text`, `json` or their `Async` forms. */
export class Response {
  readonly status: number;
  /** In the order received, with names in lower case. */
  readonly headerList: [string, string][];
  private openResponse: HttpResponse | undefined;
  private body: Uint8Array | undefined;
  private pendingBody: Promise<Uint8Array> | undefined;

  constructor(response: HttpResponse) {
    this.status = response.status();
    this.headerList = response.headers();
    this.openResponse = response;
  }

  get ok(): boolean {
    return this.status >= 200 && this.status < 300;
  }

  /** By lower-case name; the values of a repeated header are joined by commas. */
  get headers(): Record<string, string> {
    const headers: Record<string, string> = Object.create(null);
    for (const [name, value] of this.headerList) headers[name] = name in headers ? `${headers[name]}, ${value}` : value;
    return headers;
  }

  *[Symbol.iterator](): Generator<Uint8Array> {
    while (this.openResponse) {
      const chunk = callHost(() => this.openResponse?.read());
      if (chunk) yield chunk;
      else this.close();
    }
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Uint8Array> {
    while (this.openResponse) {
      await scheduler.waitUntilReady(this.openResponse);
      const chunk = callHost(() => this.openResponse?.read());
      if (chunk) yield chunk;
      else this.close();
    }
  }

  /** Abandons the rest of the body. Until then, or its end, the request counts among those that a turn may have open. */
  close(): void {
    if (this.openResponse) closeOperation(this.openResponse);
    this.openResponse = undefined;
  }

  bytes(): Uint8Array {
    this.body ??= concatBytes([...this]);
    return this.body;
  }

  text(): string {
    return new TextDecoder().decode(this.bytes());
  }

  json<T = Json>(): T {
    return parseJson(this.text()) as T;
  }

  async bytesAsync(): Promise<Uint8Array> {
    this.pendingBody ??= Array.fromAsync(this).then(concatBytes);
    this.body ??= await this.pendingBody;
    return this.body;
  }

  async textAsync(): Promise<string> {
    await this.bytesAsync();
    return this.text();
  }

  async jsonAsync<T = Json>(): Promise<T> {
    await this.bytesAsync();
    return this.json();
  }
}

/** Any status is a response; a `HostError` means that none was received. */
export function request(method: string, url: string, options: Options = {}): Response {
  return new Response(callHost(({ http }) => http.send(lowerRequest(method, url, options))));
}

/** As `request`, but other work continues. */
export async function requestAsync(method: string, url: string, options: AsyncOptions = {}): Promise<Response> {
  return new Response(await awaitCall(({ http }) => http.begin(lowerRequest(method, url, options)), options.signal));
}

function lowerRequest(method: string, url: string, { params, headers, body, json, timeoutMs }: Options): HttpRequest {
  const fields = Object.entries(headers ?? {}).map(([name, value]): [string, string] => [
    checkText(name),
    checkText(value),
  ]);
  if (json !== undefined && !fields.some(([name]) => name.toLowerCase() === "content-type")) {
    fields.push(["content-type", "application/json"]);
  }
  const query = Object.entries(params ?? {}).map((pair) => pair.map((item) => encodeURIComponent(item)).join("="));
  const base = checkText(url).replace(/#.*/s, "");
  return {
    method: checkText(method).toUpperCase(),
    url: query.length === 0 ? base : `${base}${base.includes("?") ? "&" : "?"}${query.join("&")}`,
    headers: fields,
    body: toUint8Array(json === undefined ? (body ?? "") : stringifyJson(json)),
    timeoutMs: timeoutMs === undefined ? null : clampU32(timeoutMs),
  };
}

export const get = (url: string, options?: Options): Response => request("GET", url, options);
export const post = (url: string, options?: Options): Response => request("POST", url, options);
export const getAsync = (url: string, options?: AsyncOptions): Promise<Response> => requestAsync("GET", url, options);
export const postAsync = (url: string, options?: AsyncOptions): Promise<Response> => requestAsync("POST", url, options);
