/** `TransformStream` and its controller. */

import { ReadableStream } from "./readable.ts";
import { ReadableState } from "./readable-state.ts";
import { bindMethod, type Chunk, Continuation, readStrategy, type Strategy } from "./support.ts";
import { WritableStream } from "./writable.ts";
import { type Sink, WritableState } from "./writable-state.ts";

type Method = ReturnType<typeof bindMethod>;

/** The sink of the writable side, and the source of the readable side. */
class TransformState implements Sink {
  readonly readable: ReadableState;
  readonly writable: WritableState;
  private readonly controller = new TransformStreamDefaultController(this);
  private readonly transform: Method;
  private readonly flush: Method;
  private readonly cancel: Method;
  hasBackpressure = true;
  private blockedChunk: Chunk;
  private blockedWrite: Continuation | undefined;
  /** The result of `flush` or `cancel`, whichever ran first. */
  private ending: Promise<void> | undefined;
  private readonly resumeWrite = new Continuation(() => {
    const done = this.blockedWrite as Continuation;
    const chunk = this.blockedChunk;
    this.blockedWrite = this.blockedChunk = undefined;
    if (this.writable.status === "erroring") done.resumeAfter(Promise.reject(this.writable.storedError));
    else this.write(chunk, done, true);
  });
  private isResumeQueued = false;

  constructor(transformer: object, writableStrategy: Strategy | null, readableStrategy: Strategy | null) {
    const start = bindMethod(transformer, "start");
    [this.cancel, this.flush, this.transform] = ["cancel", "flush", "transform"].map((name) =>
      bindMethod(transformer, name),
    );
    for (const name of ["readableType", "writableType"]) {
      if (Reflect.get(transformer, name) !== undefined) throw new RangeError(`${name} is not supported`);
    }
    const source = {
      pull: this.unblock,
      cancel: (reason: unknown) => this.cancelReadable(reason),
      isSynchronous: true,
    };
    this.readable = new ReadableState(source, ...readStrategy(readableStrategy, 0));
    this.writable = new WritableState(this, ...readStrategy(writableStrategy, 1));
    const started = Promise.withResolvers();
    this.writable.start(started.promise);
    this.readable.start(started.promise);
    started.resolve(start?.(this.controller));
  }

  write(chunk: Chunk, done: Continuation, isResumed?: boolean): void {
    if (this.hasBackpressure && !isResumed) {
      this.blockedChunk = chunk;
      this.blockedWrite = done;
      this.isResumeQueued = false;
      return;
    }
    try {
      done.resumeAfter(
        this.transform === undefined ? this.controller.enqueue(chunk) : this.transform(chunk, this.controller),
      );
    } catch (error) {
      done.resumeAfter(Promise.reject(error));
    }
  }

  onWriteError(error: unknown): void {
    // A write that was refused because the stream is being aborted leaves the error to `abort`.
    if (this.writable.status !== "erroring" || error !== this.writable.storedError) this.error(error);
  }

  close(): Promise<void> {
    return this.end(
      () => this.flush?.(this.controller),
      this.readable,
      () => this.readable.close(),
    );
  }

  abort(reason: unknown): Promise<void> {
    return this.end(
      () => this.cancel?.(reason),
      this.readable,
      () => this.readable.error(reason),
    );
  }

  error(error: unknown): void {
    this.readable.error(error);
    this.errorWritable(error);
  }

  errorWritable(error: unknown): void {
    this.writable.error(error);
    this.unblock();
  }

  private readonly unblock = (): void => {
    this.hasBackpressure = false;
    if (this.blockedWrite === undefined || this.isResumeQueued) return;
    this.isResumeQueued = true;
    this.resumeWrite.resumeAfter(undefined);
  };

  private cancelReadable(reason: unknown): Promise<void> {
    return this.end(
      () => this.cancel?.(reason),
      this.writable,
      () => this.errorWritable(reason),
    );
  }

  /** Runs the transformer's last method, then propagates the end to the `other` side. */
  private end(
    callTransformer: () => unknown,
    other: ReadableState | WritableState,
    propagate: () => void,
  ): Promise<void> {
    if (this.ending) return this.ending;
    const { promise, resolve, reject } = Promise.withResolvers<void>();
    this.ending = promise;
    Promise.try(callTransformer).then(
      () => (other.status === "errored" ? reject(other.storedError) : resolve(propagate())),
      (error) => {
        other.error(error);
        this.unblock();
        reject(error);
      },
    );
    return promise;
  }
}

export class TransformStreamDefaultController {
  readonly #state: TransformState;

  constructor(state: TransformState) {
    if (!(state instanceof TransformState)) throw new TypeError("Illegal constructor");
    this.#state = state;
  }

  get desiredSize(): number | null {
    return this.#state.readable.desiredSize;
  }

  enqueue(chunk?: Chunk): void {
    const state = this.#state;
    if (!state.readable.isOpen) throw new TypeError("cannot enqueue to a TransformStream that is closed or errored");
    try {
      if (!state.readable.enqueue(chunk)) state.hasBackpressure = true;
    } catch (error) {
      state.errorWritable(error);
      throw state.readable.storedError;
    }
  }

  error(error?: unknown): void {
    this.#state.error(error);
  }

  terminate(): void {
    this.#state.readable.close();
    this.#state.errorWritable(new TypeError("the TransformStream was terminated"));
  }
}

export class TransformStream {
  readonly #readable: ReadableStream;
  readonly #writable: WritableStream;

  constructor(
    transformer: object = {},
    writableStrategy: Strategy | null = {},
    readableStrategy: Strategy | null = {},
  ) {
    const state = new TransformState(transformer, writableStrategy, readableStrategy);
    this.#readable = new ReadableStream(state.readable);
    this.#writable = new WritableStream(state.writable);
  }

  get readable(): ReadableStream {
    return this.#readable;
  }

  get writable(): WritableStream {
    return this.#writable;
  }
}
