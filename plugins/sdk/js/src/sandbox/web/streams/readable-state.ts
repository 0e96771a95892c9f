/** The state machine of a readable stream, without its public classes. */

import { type Chunk, Continuation, ignore, measureChunk, type SizeFunction } from "./support.ts";

export interface ReadRequest {
  onChunk(chunk: Chunk): void;
  onClose(): void;
  onError(error: unknown): void;
}

/** The reader or pipe that has locked the stream. */
export interface ReadableLock {
  onClosed(): void;
  onErrored(error: unknown): void;
}

export interface Source {
  pull?(): unknown;
  cancel?(reason: unknown): unknown;
  /** `pull` is internal, and neither throws nor returns a promise. */
  isSynchronous?: boolean;
}

interface QueueNode {
  chunk: Chunk;
  size: number;
  next: QueueNode | undefined;
}

export class ReadableState {
  status: "readable" | "closed" | "errored" = "readable";
  storedError: unknown;
  lock: ReadableLock | undefined;
  isDisturbed = false;
  isByteStream = false;
  /** The free space of the BYOB read that is waiting. */
  requestedLength: number | undefined;
  /** False once the source has closed the stream, even while chunks remain. */
  isOpen = true;
  source: Source;
  private readonly highWaterMark: number;
  private readonly size: SizeFunction;
  // A linked list, since `shift` is linear and the unread branch of a tee holds the whole stream.
  private head: QueueNode | undefined;
  private tail: QueueNode | undefined;
  private queuedSize = 0;
  private readonly requests: ReadRequest[] = [];
  /** True until `start` has completed, and during each `pull`. */
  private isBusy = true;
  private isPullDeferred = true;
  private readonly afterPull: Continuation = new Continuation(() => {
    if (this.afterPull.isRejected) this.error(this.afterPull.value);
    this.isBusy = false;
    if (!this.isPullDeferred) return;
    this.isPullDeferred = false;
    this.pullIfNeeded();
  });

  constructor(source: Source, highWaterMark: number, size?: SizeFunction) {
    this.source = source;
    this.highWaterMark = highWaterMark;
    this.size = size;
  }

  /** Takes the result of the source's `start`. */
  start(result?: unknown): this {
    this.afterPull.resumeAfter(result);
    return this;
  }

  get desiredSize(): number | null {
    return this.status === "errored" ? null : this.status === "closed" ? 0 : this.highWaterMark - this.queuedSize;
  }

  acquire(lock: ReadableLock): void {
    if (this.lock) throw new TypeError("the ReadableStream is locked");
    this.lock = lock;
    if (this.status === "closed") lock.onClosed();
    else if (this.status === "errored") lock.onErrored(this.storedError);
  }

  release(): void {
    this.lock = undefined;
    for (const request of this.requests.splice(0)) request.onError(new TypeError("the reader's lock was released"));
  }

  read(request: ReadRequest): void {
    this.isDisturbed = true;
    const node = this.head;
    if (node !== undefined) {
      this.head = node.next;
      this.queuedSize = this.head === undefined ? 0 : Math.max(0, this.queuedSize - node.size);
      if (this.head === undefined) this.tail = undefined;
      if (this.isOpen) this.pullIfNeeded();
      else if (this.head === undefined) this.finishClose();
      request.onChunk(node.chunk);
    } else if (this.isOpen) {
      this.requests[this.requests.length] = request;
      if (this.source.isSynchronous && !this.isBusy) this.source.pull?.();
      else this.pullIfNeeded();
    } else if (this.status === "closed") request.onClose();
    else request.onError(this.storedError);
  }

  /** Returns whether the stream wants another chunk. */
  enqueue(chunk: Chunk): boolean {
    if (!this.isOpen) throw new TypeError("cannot enqueue to a ReadableStream that is closed or errored");
    if (this.requests.length > 0) (this.requests.shift() as ReadRequest).onChunk(chunk);
    else {
      const node = { chunk, size: this.size === undefined ? 1 : this.measure(this.size, chunk), next: undefined };
      // The size function may have errored or closed the stream.
      if (this.status !== "readable") return false;
      if (this.tail === undefined) this.head = node;
      else this.tail.next = node;
      this.tail = node;
      this.queuedSize += node.size;
    }
    if (this.requests.length === 0 && this.highWaterMark <= this.queuedSize) return false;
    this.pullIfNeeded();
    return this.isOpen;
  }

  /** Copies `chunk`, since the standard transfers its buffer. */
  enqueueBytes(chunk: Uint8Array): void {
    const length = this.requestedLength ?? chunk.length;
    this.requestedLength = undefined;
    // The remainder is queued first: delivering the start may make the source enqueue more.
    const requests = this.requests.splice(0, length < chunk.length ? 1 : 0);
    this.enqueue(requests.length > 0 ? chunk.slice(length) : chunk.slice());
    requests[0]?.onChunk(chunk.slice(0, length));
  }

  /** In a byte stream, makes the next read return at most `length` bytes. */
  limitNextRead(length: number): void {
    const { head } = this;
    this.requestedLength = head ? undefined : length;
    const bytes = head?.chunk as Uint8Array;
    if (!head || bytes.length <= length) return;
    this.head = { chunk: bytes.subarray(0, length), size: 0, next: head };
    head.chunk = bytes.subarray(length);
  }

  close(): void {
    if (!this.isOpen) return;
    this.isOpen = false;
    if (this.head === undefined) this.finishClose();
  }

  error(error: unknown): void {
    if (this.status !== "readable") return;
    this.status = "errored";
    this.storedError = error;
    this.clear();
    this.lock?.onErrored(error);
    for (const request of this.requests.splice(0)) request.onError(error);
  }

  cancel(reason: unknown): Promise<void> {
    this.isDisturbed = true;
    if (this.status === "closed") return Promise.resolve();
    if (this.status === "errored") return Promise.reject(this.storedError);
    const { source } = this;
    this.finishClose();
    return Promise.try(() => source.cancel?.(reason)).then(ignore);
  }

  private measure(size: NonNullable<SizeFunction>, chunk: Chunk): number {
    try {
      return measureChunk(size, chunk);
    } catch (error) {
      this.error(error);
      throw error;
    }
  }

  private clear(): void {
    this.isOpen = false;
    this.head = this.tail = undefined;
    this.queuedSize = 0;
    this.source = {};
  }

  private finishClose(): void {
    this.status = "closed";
    this.clear();
    this.lock?.onClosed();
    for (const request of this.requests.splice(0)) request.onClose();
  }

  private pullIfNeeded(): void {
    const { source } = this;
    if (source.pull === undefined || !this.isOpen) return;
    if (this.requests.length === 0 && this.highWaterMark <= this.queuedSize) return;
    if (this.isBusy) this.isPullDeferred = true;
    else if (source.isSynchronous) source.pull();
    else {
      this.isBusy = true;
      try {
        this.afterPull.resumeAfter(source.pull());
      } catch (error) {
        this.afterPull.resumeAfter(Promise.reject(error));
      }
    }
  }
}
