/** `WritableStream`, its writer and its controller. */

import { bindMethod, type Chunk, type Continuation, readStrategy, StatePromise, type Strategy } from "./support.ts";
import { type WritableLock, WritableState } from "./writable-state.ts";

export let getWritableState: (stream: WritableStream) => WritableState;

export class WritableStream {
  readonly #state: WritableState;

  constructor(sink: object = {}, strategy: Strategy | null = {}) {
    if (sink instanceof WritableState) {
      this.#state = sink;
      return;
    }
    const [abort, close, start, write] = ["abort", "close", "start", "write"].map((name) => bindMethod(sink, name));
    if (Reflect.get(sink, "type") !== undefined) throw new RangeError("a WritableStream has no type");
    const writeChunk = (chunk: Chunk, done: Continuation): void => {
      try {
        done.resumeAfter(write?.(chunk, controller));
      } catch (error) {
        done.resumeAfter(Promise.reject(error));
      }
    };
    this.#state = new WritableState({ write: writeChunk, close, abort }, ...readStrategy(strategy, 1));
    const controller = new WritableStreamDefaultController(this.#state);
    this.#state.start(start?.(controller));
  }

  get locked(): boolean {
    return this.#state.lock !== undefined;
  }

  abort(reason?: unknown): Promise<void> {
    return this.locked ? Promise.reject(new TypeError("the WritableStream is locked")) : this.#state.abort(reason);
  }

  close(): Promise<void> {
    return this.locked ? Promise.reject(new TypeError("the WritableStream is locked")) : this.#state.close();
  }

  getWriter(): WritableStreamDefaultWriter {
    return new WritableStreamDefaultWriter(this);
  }

  static {
    getWritableState = (stream) => stream.#state;
  }
}

export class WritableStreamDefaultController {
  readonly #state: WritableState;

  constructor(state: WritableState) {
    if (!(state instanceof WritableState)) throw new TypeError("Illegal constructor");
    this.#state = state;
  }

  get signal(): AbortSignal {
    const state = this.#state;
    state.abortController ??= new AbortController();
    if (state.abortRequest) state.abortController.abort(state.abortRequest.reason);
    return state.abortController.signal;
  }

  error(error?: unknown): void {
    this.#state.error(error);
  }
}

export class WritableStreamDefaultWriter {
  #state: WritableState | undefined;
  #ready = new StatePromise().resolve();
  #closed = new StatePromise();

  constructor(stream: WritableStream) {
    const lock: WritableLock = {
      onBackpressure: () => {
        this.#ready = new StatePromise();
      },
      onReady: () => void this.#ready.resolve(),
      onErroring: (error) => {
        this.#ready = this.#ready.reject(error);
      },
      onErrored: (error) => {
        this.#closed = this.#closed.reject(error);
      },
      onClosed: () => void this.#closed.resolve(),
    };
    this.#state = getWritableState(stream);
    this.#state.acquire(lock);
  }

  get ready(): Promise<void> {
    return this.#ready.promise;
  }

  get closed(): Promise<void> {
    return this.#closed.promise;
  }

  get desiredSize(): number | null {
    if (!this.#state) throw createReleasedError();
    return this.#state.desiredSize;
  }

  write(chunk?: Chunk): Promise<void> {
    return new Promise((resolve, reject) =>
      this.#state ? this.#state.write(chunk, { resolve, reject }) : reject(createReleasedError()),
    );
  }

  close(): Promise<void> {
    return this.#state?.close() ?? Promise.reject(createReleasedError());
  }

  abort(reason?: unknown): Promise<void> {
    return this.#state?.abort(reason) ?? Promise.reject(createReleasedError());
  }

  releaseLock(): void {
    if (!this.#state) return;
    const error = createReleasedError();
    this.#ready = this.#ready.reject(error);
    this.#closed = this.#closed.reject(error);
    this.#state.lock = undefined;
    this.#state = undefined;
  }
}

function createReleasedError(): TypeError {
  return new TypeError("the writer's lock was released");
}
