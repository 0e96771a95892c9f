/** The host that answers the SDK's calls: Warren in a sandbox, or a `TestHost` in a test. */

import type { Imports, Operation, Pending, Scheduler } from "./contract.ts";

/** A call to the host failed. */
export class HostError extends Error {
  override name = "HostError";
  /** `denied`, `invalid`, `not-found`, `limit`, `timeout` or `unavailable`. Later releases may add codes. */
  readonly code: string;

  constructor(code: string, message: string) {
    super(message);
    this.code = code;
  }
}

/** In a test, every operation is complete when it starts, and no time passes. */
const IMMEDIATE_SCHEDULER: Scheduler = {
  waitUntilReady: () => Promise.resolve(),
  wake: () => {},
  waitForProgress: () => Promise.resolve(false),
  sleep: () => Promise.resolve(),
};

let currentImports: Imports | undefined;
export let scheduler: Scheduler = IMMEDIATE_SCHEDULER;

export function setHostImports(imports: Imports | undefined, eventLoop: Scheduler = IMMEDIATE_SCHEDULER): void {
  currentImports = imports;
  scheduler = eventLoop;
}

export function hasHostImports(): boolean {
  return currentImports !== undefined;
}

/** Makes a call to the host, and turns the error that it may return into a `HostError`. */
export function callHost<T>(call: (imports: Imports) => T): T {
  if (!currentImports) {
    throw new Error(
      "the host can be called only from a handler: code at the top of a module runs once, at build time, " +
        "and a test runs handlers through TestHost from warren/testing",
    );
  }
  try {
    const result = call(currentImports);
    return ArrayBuffer.isView(result) ? (toUint8Array(result) as T) : result;
  } catch (error) {
    const payload = (error as { payload?: { code: string; message: string } } | undefined)?.payload;
    throw payload ? new HostError(payload.code, payload.message) : error;
  }
}

/** Drops a resource without waiting for garbage collection, since the host limits their number. */
export function releaseResource(resource: object): void {
  const dispose = (Symbol as { dispose?: symbol }).dispose ?? Symbol.for("dispose");
  (resource as Record<symbol, (() => void) | undefined>)[dispose]?.();
}

/** Releases `operation`, and first resumes whatever awaits it. */
export function closeOperation(operation: Operation): void {
  scheduler.wake(operation);
  releaseResource(operation);
}

/** The tail of the queue of calls that the host refused for a limit. Only its head retries. */
let lastQueuedCall: Promise<unknown> | undefined;

/** Starts a call. At the host's limit on open requests, it waits for the calls in flight to finish. */
export function beginCall<T>(begin: (imports: Imports) => T, signal?: AbortSignal | null): T | Promise<T> {
  const isAtLimit = (error: unknown): boolean => error instanceof HostError && error.code === "limit";
  const retry = async (): Promise<T> => {
    for (let canWait = true; ; canWait = await scheduler.waitForProgress()) {
      signal?.throwIfAborted();
      try {
        return callHost(begin);
      } catch (error) {
        if (!isAtLimit(error) || !canWait) throw error;
      }
    }
  };
  signal?.throwIfAborted();
  try {
    return callHost(begin);
  } catch (error) {
    if (!isAtLimit(error)) throw error;
    const call = (lastQueuedCall ?? Promise.resolve()).then(retry, retry);
    lastQueuedCall = call;
    return call;
  }
}

/** Starts a call and awaits its result. Aborting `signal` aborts the call. */
export async function awaitCall<T>(begin: (imports: Imports) => Pending<T>, signal?: AbortSignal | null): Promise<T> {
  const pending = await beginCall(begin, signal);
  const onAbort = (): void => scheduler.wake(pending);
  signal?.addEventListener("abort", onAbort);
  try {
    if (!signal?.aborted) await scheduler.waitUntilReady(pending);
    signal?.throwIfAborted();
    return callHost(() => pending.wait());
  } finally {
    signal?.removeEventListener("abort", onAbort);
    releaseResource(pending);
  }
}

/** A resource that the author may close. Using a released one would trap, with no stack. */
export class Handle<T extends Operation> {
  private resource: T | undefined;

  constructor(resource: T) {
    this.resource = resource;
  }

  get open(): T {
    if (!this.resource) throw new Error("the resource was used after close()");
    return this.resource;
  }

  /** Resolves when the next call on the resource would not wait. */
  waitUntilReady(): Promise<void> {
    return scheduler.waitUntilReady(this.open);
  }

  close(): void {
    if (this.resource) closeOperation(this.resource);
    this.resource = undefined;
  }
}

// QuickJS traps on a value of the wrong type, with no stack. These throw where the author can see it.

export function checkText(value: unknown): string {
  if (typeof value !== "string") throw new TypeError(`expected a string, not ${typeof value}`);
  return value.toWellFormed();
}

export function checkOptionalText(value: unknown): string | null {
  return value === undefined || value === null ? null : checkText(value);
}

export function toUint8Array(value: unknown): Uint8Array {
  if (value instanceof Uint8Array) return value;
  // StarlingMonkey makes the host's bytes in another realm, whose classes `instanceof` does not know.
  if (ArrayBuffer.isView(value)) return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
  if (typeof value === "string") return new TextEncoder().encode(value);
  throw new TypeError(`expected a Uint8Array or a string, not ${typeof value}`);
}

export function concatBytes(chunks: Uint8Array[]): Uint8Array<ArrayBuffer> {
  const joined = new Uint8Array(chunks.reduce((length, chunk) => length + chunk.length, 0));
  let offset = 0;
  for (const chunk of chunks) {
    joined.set(chunk, offset);
    offset += chunk.length;
  }
  return joined;
}

export function clampU32(value: number): number {
  return Math.min(Math.max(Math.trunc(value) || 0, 0), 0xffff_ffff);
}
