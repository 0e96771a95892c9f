import { currentContext, type Microtask, microtasks, queueMicrotask } from "../../runtime/microtasks.ts";
import type { ReadableLock, ReadableState, ReadRequest } from "./readable-state.ts";
import { type Chunk, ignore } from "./support.ts";
import type { Completion, WritableLock, WritableState } from "./writable-state.ts";

export interface PipeOptions {
  preventAbort?: boolean;
  preventCancel?: boolean;
  preventClose?: boolean;
  signal?: AbortSignal;
}

type Failure = { error: unknown } | undefined;
type Action = (() => Promise<unknown>) | undefined;

/** Moves chunks from `source` to `destination`. It is its own read request, write completion and microtask. */
export class Pipe implements ReadRequest, Completion, Microtask {
  readonly context = currentContext;
  readonly result = Promise.withResolvers<void>();
  private readonly source: ReadableState;
  private readonly destination: WritableState;
  private readonly options: PipeOptions;
  private chunk: Chunk;
  /** From a read until the write of its chunk starts. */
  private isReading = true;
  private unwrittenCount = 0;
  private isShuttingDown = false;
  private onDrained: (() => void) | undefined;

  constructor(source: ReadableState, destination: WritableState, options: PipeOptions) {
    this.source = source;
    this.destination = destination;
    this.options = options;
    const scheduleCheck = (): void => queueMicrotask(() => this.propagateEnd());
    const readableLock: ReadableLock = { onClosed: scheduleCheck, onErrored: scheduleCheck };
    const writableLock: WritableLock = {
      onReady: this.readNext,
      onErroring: scheduleCheck,
      onErrored: scheduleCheck,
      onClosed: scheduleCheck,
    };
    source.acquire(readableLock);
    destination.acquire(writableLock);
    source.isDisturbed = true;
    if (options.signal?.aborted) this.onAbort();
    else options.signal?.addEventListener("abort", this.onAbort);
    this.propagateEnd();
    this.isReading = false;
    this.readNext();
  }

  onChunk(chunk: Chunk): void {
    this.chunk = chunk;
    this.unwrittenCount++;
    // The source's `enqueue` must not run the sink synchronously.
    microtasks[microtasks.length] = this;
  }

  onClose(): void {}

  onError(): void {}

  run(): void {
    this.destination.write(this.chunk, this);
    this.chunk = undefined;
    this.isReading = false;
    if (!this.destination.hasBackpressure) this.readNext();
  }

  resolve(): void {
    if (--this.unwrittenCount === 0 && this.onDrained) queueMicrotask(this.onDrained);
  }

  reject(): void {
    this.resolve();
  }

  private readonly readNext = (): void => {
    const { destination } = this;
    if (this.isReading || this.isShuttingDown || destination.hasBackpressure || destination.status !== "writable")
      return;
    this.isReading = true;
    this.source.read(this);
  };

  private readonly onAbort = (): void => {
    const { source, destination, options } = this;
    const error = options.signal?.reason;
    const stopBoth = (): Promise<unknown> =>
      Promise.all([
        !options.preventAbort && destination.status === "writable" && destination.abort(error),
        !options.preventCancel && source.status === "readable" && source.cancel(error),
      ]);
    this.shutDown(stopBoth, { error });
  };

  private propagateEnd(): void {
    const { source, destination, options } = this;
    const cancelSource = (error: unknown): void =>
      this.shutDown(options.preventCancel ? undefined : () => source.cancel(error), { error });
    if (source.status === "errored") {
      const error = source.storedError;
      this.shutDown(options.preventAbort ? undefined : () => destination.abort(error), { error });
    } else if (destination.status === "errored") cancelSource(destination.storedError);
    else if (source.status === "closed") {
      this.shutDown(options.preventClose ? undefined : () => this.closeDestination(), undefined);
    } else if (destination.status === "closed" || (destination.closeRequest && destination.status === "writable")) {
      cancelSource(new TypeError("the destination of the pipe is closed"));
    }
  }

  private closeDestination(): Promise<void> {
    const { destination } = this;
    if (destination.status === "errored") return Promise.reject(destination.storedError);
    return destination.closeRequest ? Promise.resolve() : destination.close();
  }

  private shutDown(action: Action, failure: Failure): void {
    if (this.isShuttingDown) return;
    this.isShuttingDown = true;
    const finish = (): void => {
      // A read that was pending may have delivered one more chunk.
      if (this.unwrittenCount > 0) return;
      this.onDrained = undefined;
      Promise.resolve(action?.()).then(
        () => this.finalize(failure),
        (error) => this.finalize({ error }),
      );
    };
    this.onDrained = finish;
    if (this.unwrittenCount === 0) queueMicrotask(finish);
  }

  private finalize(failure: Failure): void {
    this.destination.lock = undefined;
    this.source.release();
    this.options.signal?.removeEventListener("abort", this.onAbort);
    if (failure) this.result.reject(failure.error);
    else this.result.resolve();
  }

  /** For `pipeThrough`, whose errors reach the reader. */
  markHandled(): void {
    this.result.promise.catch(ignore);
  }
}
