/** Installs the stream classes. */

import { defineGlobalClasses } from "../runtime/globals.ts";
import "./abort.ts";
import { ReadableByteStreamController, ReadableStreamBYOBReader, ReadableStreamBYOBRequest } from "./streams/bytes.ts";
import { ReadableStream, ReadableStreamDefaultController } from "./streams/readable.ts";
import { ReadableStreamDefaultReader } from "./streams/readers.ts";
import { TransformStream, TransformStreamDefaultController } from "./streams/transform.ts";
import { WritableStream, WritableStreamDefaultController, WritableStreamDefaultWriter } from "./streams/writable.ts";

class CountQueuingStrategy {
  readonly highWaterMark: number;
  readonly size = (_chunk?: unknown): number => 1;

  constructor({ highWaterMark }: { highWaterMark: number }) {
    this.highWaterMark = Number(highWaterMark);
  }
}

class ByteLengthQueuingStrategy {
  readonly highWaterMark: number;
  readonly size = (chunk: ArrayBufferView): number => chunk.byteLength;

  constructor({ highWaterMark }: { highWaterMark: number }) {
    this.highWaterMark = Number(highWaterMark);
  }
}

class TextDecoderStream extends TransformStream {
  readonly encoding: string;
  readonly fatal: boolean;
  readonly ignoreBOM: boolean;

  constructor(label?: string, options?: TextDecoderOptions) {
    const decoder = new TextDecoder(label, options);
    super({
      transform(chunk: Uint8Array, controller: TransformStreamDefaultController): void {
        const text = decoder.decode(chunk, { stream: true });
        if (text) controller.enqueue(text);
      },
      flush(controller: TransformStreamDefaultController): void {
        const text = decoder.decode();
        if (text) controller.enqueue(text);
      },
    });
    ({ encoding: this.encoding, fatal: this.fatal, ignoreBOM: this.ignoreBOM } = decoder);
  }
}

class TextEncoderStream extends TransformStream {
  readonly encoding = "utf-8";

  constructor() {
    const encoder = new TextEncoder();
    // The first half of a surrogate pair that the next chunk may finish.
    let pendingSurrogate = "";
    super({
      transform(chunk: unknown, controller: TransformStreamDefaultController): void {
        const text = `${pendingSurrogate}${chunk}`;
        pendingSurrogate = /[\ud800-\udbff]/.test(text.slice(-1)) ? text.slice(-1) : "";
        if (text !== pendingSurrogate) controller.enqueue(encoder.encode(pendingSurrogate ? text.slice(0, -1) : text));
      },
      flush(controller: TransformStreamDefaultController): void {
        if (pendingSurrogate) controller.enqueue(encoder.encode(pendingSurrogate));
      },
    });
  }
}

defineGlobalClasses({
  ByteLengthQueuingStrategy,
  CountQueuingStrategy,
  ReadableByteStreamController,
  ReadableStream,
  ReadableStreamBYOBReader,
  ReadableStreamBYOBRequest,
  ReadableStreamDefaultController,
  ReadableStreamDefaultReader,
  TextDecoderStream,
  TextEncoderStream,
  TransformStream,
  TransformStreamDefaultController,
  WritableStream,
  WritableStreamDefaultController,
  WritableStreamDefaultWriter,
});
