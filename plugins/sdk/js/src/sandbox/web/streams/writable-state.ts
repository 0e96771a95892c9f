/** The state machine of a writable stream, without its public classes. */

import { type Chunk, Continuation, measureChunk, type SizeFunction } from "./support.ts";

export interface Completion {
  resolve(): void;
  reject(error: unknown): void;
}

/** The writer or pipe that has locked the stream. */
export interface WritableLock {
  onBackpressure?(): void;
  onReady(): void;
  onErroring(error: unknown): void;
  onErrored(error: unknown): void;
  onClosed(): void;
}

export interface Sink {
  /** Calls `done.resumeAfter` with the result of the write, now or later. */
  write(chunk: Chunk, done: Continuation): void;
  onWriteError?(error: unknown): void;
  close?(): unknown;
  abort?(reason: unknown): unknown;
}

interface QueueNode {
  chunk: Chunk;
  size: number;
  completion: Completion;
  next: QueueNode | undefined;
}

export class WritableState {
  status: "writable" | "erroring" | "errored" | "closed" = "writable";
  storedError: unknown;
  lock: WritableLock | undefined;
  hasBackpressure: boolean;
  closeRequest: Completion | undefined;
  /** Made on first use of the controller's `signal`. */
  abortController: AbortController | undefined;
  abortRequest: (PromiseWithResolvers<void> & { reason: unknown; wasErroring: boolean }) | undefined;
  private readonly sink: Sink;
  private readonly highWaterMark: number;
  private readonly size: SizeFunction;
  private head: QueueNode | undefined;
  private tail: QueueNode | undefined;
  private queuedSize = 0;
  /** True until `start` has completed, and during each call to the sink. */
  private isBusy = true;
  private readonly afterWrite: Continuation = new Continuation(() => {
    const node = this.head as QueueNode;
    this.head = node.next;
    if (node.next === undefined) {
      this.tail = undefined;
      this.queuedSize = 0;
    } else this.queuedSize = Math.max(0, this.queuedSize - node.size);
    if (this.afterWrite.isRejected) {
      const error = this.afterWrite.value;
      this.sink.onWriteError?.(error);
      node.completion.reject(error);
      this.fail(error);
      return;
    }
    this.isBusy = false;
    node.completion.resolve();
    if (this.hasBackpressure && this.queuedSize < this.highWaterMark) {
      this.hasBackpressure = false;
      if (this.status === "writable" && this.closeRequest === undefined) this.lock?.onReady();
    }
    if (this.head !== undefined || this.closeRequest !== undefined || this.status !== "writable") this.advance();
  });

  constructor(sink: Sink, highWaterMark: number, size?: SizeFunction) {
    this.sink = sink;
    this.highWaterMark = highWaterMark;
    this.size = size;
    this.hasBackpressure = highWaterMark <= 0;
  }

  /** Takes the result of the sink's `start`. */
  start(result?: unknown): this {
    const afterStart: Continuation = new Continuation(() => {
      if (afterStart.isRejected) this.fail(afterStart.value);
      else {
        this.isBusy = false;
        this.advance();
      }
    });
    afterStart.resumeAfter(result);
    return this;
  }

  get desiredSize(): number | null {
    return this.status === "closed" ? 0 : this.status === "writable" ? this.highWaterMark - this.queuedSize : null;
  }

  acquire(lock: WritableLock): void {
    if (this.lock) throw new TypeError("the WritableStream is locked");
    this.lock = lock;
    if (this.status === "closed") lock.onClosed();
    else if (this.status !== "writable") lock.onErroring(this.storedError);
    else if (this.hasBackpressure && !this.closeRequest) lock.onBackpressure?.();
    if (this.status === "errored") lock.onErrored(this.storedError);
  }

  write(chunk: Chunk, completion: Completion): void {
    const size = this.size === undefined ? 1 : this.measure(this.size, chunk);
    if (this.status !== "writable" || this.closeRequest !== undefined) {
      const isErrored = this.status === "errored" || (this.status === "erroring" && !this.closeRequest);
      completion.reject(isErrored ? this.storedError : new TypeError("cannot write to a closed WritableStream"));
      return;
    }
    const node = { chunk, size, completion, next: undefined };
    if (this.tail === undefined) this.head = node;
    else this.tail.next = node;
    this.tail = node;
    this.queuedSize += size;
    if (!this.hasBackpressure && this.queuedSize >= this.highWaterMark) {
      this.hasBackpressure = true;
      this.lock?.onBackpressure?.();
    }
    if (this.isBusy || this.head !== node) return;
    this.isBusy = true;
    this.sink.write(chunk, this.afterWrite);
  }

  close(): Promise<void> {
    if (this.closeRequest || this.status === "closed" || this.status === "errored") {
      return Promise.reject(new TypeError("cannot close a WritableStream that is closing, closed or errored"));
    }
    const request = Promise.withResolvers<void>();
    this.closeRequest = request;
    if (this.hasBackpressure && this.status === "writable") this.lock?.onReady();
    this.advance();
    return request.promise;
  }

  abort(reason: unknown): Promise<void> {
    const hasEnded = (): boolean => this.status === "closed" || this.status === "errored";
    if (!hasEnded()) this.abortController?.abort(reason);
    if (hasEnded()) return Promise.resolve();
    if (this.abortRequest) return this.abortRequest.promise;
    const request = { ...Promise.withResolvers<void>(), reason, wasErroring: this.status === "erroring" };
    this.abortRequest = request;
    this.error(reason);
    return request.promise;
  }

  error(error: unknown): void {
    if (this.status !== "writable") return;
    this.status = "erroring";
    this.storedError = error;
    this.lock?.onErroring(error);
    this.advance();
  }

  private measure(size: NonNullable<SizeFunction>, chunk: Chunk): number {
    try {
      return this.status === "writable" ? measureChunk(size, chunk) : 1;
    } catch (error) {
      this.error(error);
      return 1;
    }
  }

  private advance(): void {
    if (this.isBusy) return;
    if (this.status !== "writable") {
      if (this.status === "erroring") this.finishErroring();
    } else if (this.head !== undefined) {
      this.isBusy = true;
      this.sink.write(this.head.chunk, this.afterWrite);
    } else if (this.closeRequest !== undefined) this.closeSink(this.closeRequest);
  }

  /** A call to the sink failed. */
  private fail(error: unknown): void {
    this.isBusy = false;
    if (this.status === "writable") this.error(error);
    else this.advance();
  }

  private closeSink(request: Completion): void {
    this.isBusy = true;
    Promise.try(() => this.sink.close?.()).then(
      () => {
        request.resolve();
        this.abortRequest?.resolve();
        this.status = "closed";
        this.lock?.onClosed();
      },
      (error) => {
        request.reject(error);
        this.abortRequest?.reject(error);
        this.abortRequest = undefined;
        this.fail(error);
      },
    );
  }

  private finishErroring(): void {
    const { storedError, abortRequest } = this;
    this.status = "errored";
    for (; this.head; this.head = this.head.next) this.head.completion.reject(storedError);
    this.tail = undefined;
    const rejectClose = (): void => {
      this.closeRequest?.reject(storedError);
      this.lock?.onErrored(storedError);
    };
    if (abortRequest && !abortRequest.wasErroring) {
      const aborted = Promise.try(() => this.sink.abort?.(abortRequest.reason));
      aborted.then(() => abortRequest.resolve(), abortRequest.reject).then(rejectClose);
    } else {
      abortRequest?.reject(storedError);
      rejectClose();
    }
  }
}
