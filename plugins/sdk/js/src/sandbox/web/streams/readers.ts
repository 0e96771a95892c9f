/** The readers of a `ReadableStream`, and its async iterator. */

import { createObject, promisePrototype, type RuntimePromise, settlePromise } from "../../runtime/promise.ts";
import type { ReadableState, ReadRequest } from "./readable-state.ts";
import { type Chunk, ignore, StatePromise } from "./support.ts";

export type ReadResult = { value: Chunk; done: boolean };

class PromiseRequest implements ReadRequest {
  declare readonly promise: RuntimePromise;

  constructor() {
    this.promise = createObject(promisePrototype);
  }

  onChunk(chunk: Chunk): void {
    settlePromise(this.promise, false, { value: chunk, done: false });
  }

  onClose(): void {
    settlePromise(this.promise, false, { value: undefined, done: true });
  }

  onError(error: unknown): void {
    settlePromise(this.promise, true, error);
  }
}

export const streamStates = new WeakMap<object, ReadableState>();

export function getReadableState(stream: object): ReadableState {
  const state = streamStates.get(stream);
  if (!state) throw new TypeError("expected a ReadableStream");
  return state;
}

export class ReadableStreamDefaultReader {
  #state: ReadableState | undefined;
  #closed = new StatePromise();

  constructor(stream: object) {
    this.#state = getReadableState(stream);
    this.#state.acquire({
      onClosed: () => void this.#closed.resolve(),
      onErrored: (error) => void this.#closed.reject(error),
    });
  }

  get closed(): Promise<void> {
    return this.#closed.promise;
  }

  read(): Promise<ReadResult> {
    if (this.#state === undefined) return Promise.reject(createReleasedError());
    const request = new PromiseRequest();
    this.#state.read(request);
    return request.promise as unknown as Promise<ReadResult>;
  }

  cancel(reason?: unknown): Promise<void> {
    return this.#state?.cancel(reason) ?? Promise.reject(createReleasedError());
  }

  releaseLock(): void {
    if (!this.#state) return;
    this.#closed = this.#closed.reject(createReleasedError());
    this.#state.release();
    this.#state = undefined;
  }
}

function createReleasedError(): TypeError {
  return new TypeError("the reader's lock was released");
}

export class StreamIterator {
  readonly #reader: ReadableStreamDefaultReader;
  readonly #preventCancel: boolean;
  #isFinished = false;
  /** The latest call, until it settles. Calls take effect in order. */
  #ongoing: Promise<ReadResult> | undefined;

  constructor(stream: object, preventCancel: boolean) {
    this.#reader = new ReadableStreamDefaultReader(stream);
    this.#preventCancel = preventCancel;
  }

  next(): Promise<ReadResult> {
    return this.#enqueue(this.#read);
  }

  return(value?: unknown): Promise<ReadResult> {
    return this.#enqueue(async () => {
      const canceled = this.#isFinished || this.#preventCancel || this.#reader.cancel(value);
      this.#finish();
      await canceled;
      return { value, done: true };
    });
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  readonly #read = (): Promise<ReadResult> =>
    this.#isFinished ? Promise.resolve({ value: undefined, done: true }) : this.#reader.read();

  #enqueue(step: () => Promise<ReadResult>): Promise<ReadResult> {
    const started = this.#ongoing ? this.#ongoing.catch(ignore).then(step) : step();
    const call = started.then(
      (result) => {
        if (this.#ongoing === call) this.#ongoing = undefined;
        if (result.done) this.#finish();
        return result;
      },
      (error) => {
        this.#finish();
        throw error;
      },
    );
    this.#ongoing = call;
    return call;
  }

  #finish(): void {
    this.#isFinished = true;
    this.#reader.releaseLock();
  }
}
