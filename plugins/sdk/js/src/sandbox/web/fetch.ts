/** Installs `fetch`, `Headers`, `Request` and `Response`. */

import { fetchThroughHost } from "../../fetch.ts";
import { defineGlobalClasses, defineGlobals } from "../runtime/globals.ts";
import "./url.ts";
import { Body, takeContent } from "./body.ts";
import { Headers } from "./headers.ts";

const NULL_BODY_STATUSES = [204, 205, 304];

class Request extends Body {
  readonly url: string;
  readonly method: string;
  readonly redirect: RequestRedirect;
  readonly signal: AbortSignal;
  readonly duplex = "half";

  constructor(input: Request | URL | string, init: RequestInit | null = {}) {
    const source = input instanceof Request ? input : undefined;
    const url = source?.url ?? new URL(String(input)).href;
    const method = String(init?.method ?? source?.method ?? "GET").toUpperCase();
    const body = init?.body ?? (source ? takeContent(source, false) : null);
    if (body !== null && (method === "GET" || method === "HEAD"))
      throw new TypeError(`a ${method} request has no body`);
    super(body, new Headers(init?.headers ?? source?.headers));
    this.url = url;
    this.method = method;
    this.redirect = init?.redirect ?? source?.redirect ?? "follow";
    this.signal = (init?.signal === undefined ? source?.signal : init.signal) ?? new AbortController().signal;
  }

  clone(): Request {
    return new Request(this, { body: takeContent(this, true) as BodyInit | null });
  }
}

class Response extends Body {
  #status: number;
  readonly #statusText: string;

  constructor(
    body?: unknown,
    init: { status?: number; statusText?: string; headers?: HeadersInit | Headers } | null = {},
  ) {
    super(body, new Headers(init?.headers));
    this.#status = init?.status ?? 200;
    this.#statusText = init?.statusText ?? "";
    if (!(this.#status >= 200 && this.#status <= 599)) {
      throw new RangeError(`status must be from 200 to 599, not ${this.#status}`);
    }
    if (body !== undefined && body !== null && NULL_BODY_STATUSES.includes(this.#status)) {
      throw new TypeError(`a response with status ${this.#status} has no body`);
    }
  }

  static json(value: unknown, init: ResponseInit = {}): Response {
    const headers = new Headers(init.headers);
    if (!headers.has("content-type")) headers.set("content-type", "application/json");
    return new Response(JSON.stringify(value), { status: init.status, statusText: init.statusText, headers });
  }

  static redirect(url: URL | string, status = 302): Response {
    return new Response(null, { status, headers: { location: new URL(url).href } });
  }

  static error(): Response {
    const response = new Response();
    response.#status = 0;
    return response;
  }

  get status(): number {
    return this.#status;
  }

  get statusText(): string {
    return this.#statusText;
  }

  get ok(): boolean {
    return this.#status >= 200 && this.#status < 300;
  }

  // `fetch` shadows these three on the responses that it returns.
  get type(): string {
    return this.#status === 0 ? "error" : "default";
  }

  get url(): string {
    return "";
  }

  get redirected(): boolean {
    return false;
  }

  clone(): Response {
    if (this.#status === 0) return Response.error();
    const copy = new Response(takeContent(this, true), this);
    return Object.defineProperties(copy, Object.getOwnPropertyDescriptors(this));
  }
}

defineGlobalClasses({ Headers, Request, Response });
defineGlobals({ fetch: fetchThroughHost });
