/** `ReadableStream` and its default controller. */

import { ReadableByteStreamController, ReadableStreamBYOBReader } from "./bytes.ts";
import { Pipe, type PipeOptions } from "./pipe.ts";
import { ReadableState } from "./readable-state.ts";
import { getReadableState, ReadableStreamDefaultReader, StreamIterator, streamStates } from "./readers.ts";
import { bindMethod, type Chunk, readStrategy, type Strategy } from "./support.ts";
import { teeStream } from "./tee.ts";
import { getWritableState, type WritableStream } from "./writable.ts";

type UnderlyingSource = { type?: string; autoAllocateChunkSize?: number; [method: string]: unknown };

export class ReadableStream {
  constructor(source: UnderlyingSource | ReadableState = {}, strategy: Strategy | null = {}) {
    if (source instanceof ReadableState) {
      streamStates.set(this, source);
      return;
    }
    const [cancel, pull, start] = ["cancel", "pull", "start"].map((name) => bindMethod(source, name));
    const isByteStream = source.type !== undefined;
    if (isByteStream && `${source.type}` !== "bytes") throw new TypeError(`type must be "bytes", not ${source.type}`);
    const [highWaterMark, size] = readStrategy(strategy, isByteStream ? 0 : 1);
    const state: ReadableState = new ReadableState(
      { pull: pull && (() => pull(controller)), cancel },
      highWaterMark,
      isByteStream ? (chunk) => (chunk as Uint8Array).length : size,
    );
    state.isByteStream = isByteStream;
    const controller = isByteStream
      ? new ReadableByteStreamController(state, source.autoAllocateChunkSize)
      : new ReadableStreamDefaultController(state);
    streamStates.set(this, state);
    state.start(start?.(controller));
  }

  static from(iterable: AsyncIterable<Chunk> & Iterable<Chunk>): ReadableStream {
    const isAsync = (iterable[Symbol.asyncIterator] ?? undefined) !== undefined;
    const iterator = isAsync ? iterable[Symbol.asyncIterator]() : iterable[Symbol.iterator]();
    const pull = async (): Promise<void> => {
      const result = await iterator.next();
      if (Object(result) !== result) throw new TypeError("the iterator's result must be an object");
      const chunk = isAsync ? result.value : await result.value;
      if (result.done) state.close();
      else if (state.isOpen) state.enqueue(chunk);
    };
    const state: ReadableState = new ReadableState({ pull, cancel: (reason) => iterator.return?.(reason) }, 0);
    return new ReadableStream(state.start());
  }

  get locked(): boolean {
    return getReadableState(this).lock !== undefined;
  }

  cancel(reason?: unknown): Promise<void> {
    const state = getReadableState(this);
    return state.lock ? Promise.reject(new TypeError("the ReadableStream is locked")) : state.cancel(reason);
  }

  getReader(options?: { mode?: string }): ReadableStreamDefaultReader | ReadableStreamBYOBReader {
    const mode = options?.mode;
    if (mode === undefined) return new ReadableStreamDefaultReader(this);
    if (`${mode}` !== "byob") throw new TypeError(`mode must be "byob", not ${mode}`);
    return new ReadableStreamBYOBReader(this);
  }

  pipeThrough(
    transform: { readable: ReadableStream; writable: WritableStream },
    options?: PipeOptions,
  ): ReadableStream {
    const { readable } = transform;
    getReadableState(readable);
    startPipe(this, transform.writable, options).markHandled();
    return readable;
  }

  pipeTo(destination: WritableStream, options?: PipeOptions): Promise<void> {
    return Promise.try(() => startPipe(this, destination, options).result.promise);
  }

  tee(): ReadableStream[] {
    return teeStream(getReadableState(this)).map((branch) => new ReadableStream(branch));
  }

  values(options?: { preventCancel?: boolean }): StreamIterator {
    return new StreamIterator(this, Boolean(options?.preventCancel));
  }

  [Symbol.asyncIterator](options?: { preventCancel?: boolean }): StreamIterator {
    return new StreamIterator(this, Boolean(options?.preventCancel));
  }
}

function startPipe(source: ReadableStream, destination: WritableStream, options: PipeOptions | undefined): Pipe {
  const [readable, writable] = [getReadableState(source), getWritableState(destination)];
  const { preventAbort, preventCancel, preventClose, signal } = options ?? {};
  if (signal !== undefined && !(signal instanceof AbortSignal)) throw new TypeError("signal must be an AbortSignal");
  if (readable.lock || writable.lock) throw new TypeError("cannot pipe from or to a locked stream");
  return new Pipe(readable, writable, { preventAbort, preventCancel, preventClose, signal });
}

export class ReadableStreamDefaultController {
  readonly #state: ReadableState;

  constructor(state: ReadableState) {
    if (!(state instanceof ReadableState)) throw new TypeError("Illegal constructor");
    this.#state = state;
  }

  get desiredSize(): number | null {
    return this.#state.desiredSize;
  }

  enqueue(chunk?: Chunk): void {
    this.#state.enqueue(chunk);
  }

  close(): void {
    if (!this.#state.isOpen) throw new TypeError("cannot close a ReadableStream that is closed or errored");
    this.#state.close();
  }

  error(error?: unknown): void {
    this.#state.error(error);
  }
}
