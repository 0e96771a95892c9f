/** Byte streams. They queue chunks as other streams do, and a BYOB reader copies out of that queue. */

import type { ReadableState } from "./readable-state.ts";
import { getReadableState, ReadableStreamDefaultReader, type ReadResult } from "./readers.ts";
import { ignore } from "./support.ts";

function viewBytes(view: ArrayBufferView): Uint8Array {
  if (!ArrayBuffer.isView(view) || view.byteLength === 0) throw new TypeError("expected a non-empty ArrayBufferView");
  return new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
}

export class ReadableStreamBYOBRequest {
  view: Uint8Array | null;
  readonly #onResponse: (bytes: Uint8Array) => void;

  constructor(length: number, onResponse: (bytes: Uint8Array) => void) {
    this.view = new Uint8Array(length);
    this.#onResponse = onResponse;
  }

  respond(byteCount: number): void {
    if (!this.view) throw new TypeError("the BYOB request was already answered");
    if (byteCount > this.view.length) throw new RangeError(`${byteCount} bytes do not fit in ${this.view.length}`);
    this.respondWithNewView(this.view.subarray(0, byteCount));
  }

  respondWithNewView(view: ArrayBufferView): void {
    if (!this.view) throw new TypeError("the BYOB request was already answered");
    this.view = null;
    this.#onResponse(new Uint8Array(view.buffer, view.byteOffset, view.byteLength));
  }
}

export class ReadableByteStreamController {
  readonly #state: ReadableState;
  readonly #autoAllocateChunkSize: number | undefined;
  #request: ReadableStreamBYOBRequest | null = null;

  constructor(state: ReadableState, autoAllocateChunkSize: number | undefined) {
    this.#state = state;
    this.#autoAllocateChunkSize = autoAllocateChunkSize;
  }

  get byobRequest(): ReadableStreamBYOBRequest | null {
    const length = this.#state.requestedLength ?? this.#autoAllocateChunkSize;
    if (this.#request || !length) return this.#request;
    this.#request = new ReadableStreamBYOBRequest(length, (bytes) => {
      if (bytes.length > 0 || this.#state.isOpen) this.enqueue(bytes);
    });
    return this.#request;
  }

  get desiredSize(): number | null {
    return this.#state.desiredSize;
  }

  enqueue(chunk: ArrayBufferView): void {
    this.#request = null;
    this.#state.enqueueBytes(viewBytes(chunk));
  }

  close(): void {
    if (!this.#state.isOpen) throw new TypeError("cannot close a ReadableStream that is closed or errored");
    this.#state.close();
  }

  error(error?: unknown): void {
    this.#state.error(error);
  }
}

export class ReadableStreamBYOBReader {
  readonly #state: ReadableState;
  readonly #reader: ReadableStreamDefaultReader;
  #previousRead: Promise<unknown> = Promise.resolve();

  constructor(stream: object) {
    this.#state = getReadableState(stream);
    if (!this.#state.isByteStream) throw new TypeError('a BYOB reader needs a stream of type "bytes"');
    this.#reader = new ReadableStreamDefaultReader(stream);
  }

  get closed(): Promise<void> {
    return this.#reader.closed;
  }

  read(view: ArrayBufferView, { min = 1 } = {}): Promise<ReadResult> {
    const result = this.#previousRead.then(() => this.#fill(view, min));
    this.#previousRead = result.catch(ignore);
    return result;
  }

  cancel(reason?: unknown): Promise<void> {
    return this.#reader.cancel(reason);
  }

  releaseLock(): void {
    this.#reader.releaseLock();
  }

  async #fill(view: ArrayBufferView, minElements: number): Promise<ReadResult> {
    const target = viewBytes(view);
    const elementSize: number = Reflect.get(view, "BYTES_PER_ELEMENT") ?? 1;
    if (!(minElements >= 1 && minElements * elementSize <= target.length)) {
      throw new RangeError(`min must be from 1 to ${target.length / elementSize}, not ${minElements}`);
    }
    let [length, done] = [0, false];
    while (!done && (length < minElements * elementSize || length % elementSize !== 0)) {
      this.#state.limitNextRead(target.length - length);
      const result = await this.#reader.read();
      const chunk = (result.value as Uint8Array | undefined) ?? new Uint8Array();
      target.set(chunk, length);
      length += chunk.length;
      done = result.done;
    }
    if (length % elementSize !== 0) throw new TypeError("the stream ended inside an element of the view");
    const View = view.constructor as new (buffer: ArrayBufferLike, offset: number, length: number) => ArrayBufferView;
    return { value: new View(view.buffer, view.byteOffset, length / elementSize), done };
  }
}
