/** Installs `Blob`. The default export stands in for the package fetch-blob, which needs Node.js. */

import { concatBytes } from "../../host.ts";
import { defineGlobalClasses } from "../runtime/globals.ts";
import { toBytes } from "./buffer-source.ts";
import "./streams.ts";

export let getBlobBytes: (blob: Blob) => Uint8Array;

export default class Blob {
  readonly #bytes: Uint8Array<ArrayBuffer>;
  readonly #type: string;

  constructor(parts: Iterable<unknown> = [], { type = "" }: { type?: string } = {}) {
    if (typeof parts !== "object") throw new TypeError(`the parts of a Blob must be a list, not ${typeof parts}`);
    this.#bytes = concatBytes(
      Array.from(parts, (part) =>
        part instanceof Blob ? part.#bytes : (toBytes(part) ?? new TextEncoder().encode(String(part))),
      ),
    );
    this.#type = /^[ -~]*$/.test(type) ? String(type).toLowerCase() : "";
  }

  get size(): number {
    return this.#bytes.length;
  }

  get type(): string {
    return this.#type;
  }

  slice(start?: number, end?: number, type?: string): Blob {
    return new Blob([this.#bytes.subarray(start, end)], { type });
  }

  async bytes(): Promise<Uint8Array> {
    return this.#bytes.slice();
  }

  async arrayBuffer(): Promise<ArrayBuffer> {
    return this.#bytes.slice().buffer;
  }

  async text(): Promise<string> {
    return new TextDecoder().decode(this.#bytes);
  }

  stream(): ReadableStream<Uint8Array> {
    return createByteStream(this.#bytes);
  }

  static {
    getBlobBytes = (blob) => blob.#bytes;
  }
}

export function createByteStream(bytes: Uint8Array): ReadableStream<Uint8Array> {
  return new ReadableStream({
    type: "bytes",
    start(controller) {
      if (bytes.length > 0) controller.enqueue(bytes as Uint8Array<ArrayBuffer>);
      controller.close();
    },
  });
}

defineGlobalClasses({ Blob });
