/** What `Request` and `Response` share. */

import { concatBytes } from "../../host.ts";
import Blob, { createByteStream, getBlobBytes } from "./blob.ts";
import { toBytes } from "./buffer-source.ts";
import { decodeFormData, encodeFormData } from "./form-data.ts";
import type { Headers } from "./headers.ts";
import { getReadableState } from "./streams/readers.ts";

/** Bytes become a stream only when `body` is read. */
type Content = Uint8Array | ReadableStream | null;

function extractContent(body: unknown): [content: Content, contentType?: string] {
  if (body === undefined || body === null) return [null];
  if (typeof body === "string") return [new TextEncoder().encode(body), "text/plain;charset=UTF-8"];
  if (body instanceof ReadableStream) return [body];
  if (body instanceof Blob) return [getBlobBytes(body), body.type];
  if (body instanceof FormData) return extractContent(encodeFormData(body));
  if (body instanceof URLSearchParams) {
    return [new TextEncoder().encode(String(body)), "application/x-www-form-urlencoded;charset=UTF-8"];
  }
  if (Symbol.asyncIterator in Object(body)) return [Reflect.get(ReadableStream, "from")(body)];
  const bytes = toBytes(body);
  return bytes ? [bytes.slice()] : extractContent(String(body));
}

/** Takes the content of `body`, or with `isClone` a copy of it. */
export let takeContent: (body: Body, isClone: boolean) => Content;

export class Body {
  readonly #headers: Headers;
  #content: Content;
  #isTaken = false;

  constructor(body: unknown, headers: Headers) {
    const [content, contentType] = extractContent(body);
    if (contentType && !headers.has("content-type")) headers.set("content-type", contentType);
    this.#headers = headers;
    this.#content = content;
  }

  get headers(): Headers {
    return this.#headers;
  }

  get body(): ReadableStream | null {
    if (this.#content instanceof Uint8Array) {
      this.#content = createByteStream(this.#content);
      if (this.#isTaken) this.#content.getReader();
    }
    return this.#content;
  }

  get bodyUsed(): boolean {
    return this.#isTaken || (this.#content instanceof ReadableStream && getReadableState(this.#content).isDisturbed);
  }

  async bytes(): Promise<Uint8Array<ArrayBuffer>> {
    const content = takeContent(this, false);
    if (!(content instanceof ReadableStream)) return content?.slice() ?? new Uint8Array();
    const chunks: Uint8Array[] = [];
    for (const reader = content.getReader(); ;) {
      const { value, done } = await reader.read();
      if (done) return concatBytes(chunks);
      if (!(value instanceof Uint8Array))
        throw new TypeError(`a chunk of a body must be a Uint8Array, not ${typeof value}`);
      chunks.push(value);
    }
  }

  async arrayBuffer(): Promise<ArrayBuffer> {
    return (await this.bytes()).buffer;
  }

  async text(): Promise<string> {
    return new TextDecoder().decode(await this.bytes());
  }

  async json(): Promise<unknown> {
    return JSON.parse(await this.text());
  }

  async blob(): Promise<Blob> {
    return new Blob([await this.bytes()], { type: this.#headers.get("content-type") ?? "" });
  }

  async formData(): Promise<FormData> {
    return decodeFormData(await this.bytes(), this.#headers.get("content-type") ?? "");
  }

  static {
    takeContent = (body, isClone) => {
      const content = body.#content;
      if (body.bodyUsed || (content instanceof ReadableStream && content.locked)) {
        throw new TypeError("the body has already been read");
      }
      if (!isClone) body.#isTaken = content !== null;
      if (!isClone || !(content instanceof ReadableStream)) return content;
      const [kept, copy] = content.tee();
      body.#content = kept;
      return copy;
    };
  }
}
