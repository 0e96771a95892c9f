/**
 * What the three kinds of stream share. They follow the WHATWG Streams standard, but call back internally where it
 * chains promises: a framework passes each token through a dozen streams, and an interpreter pays for every promise.
 */

import { currentContext, microtasks } from "../../runtime/microtasks.ts";
import { type Reaction, subscribe } from "../../runtime/promise.ts";

export type Chunk = unknown;
export type SizeFunction = ((chunk: Chunk) => number) | undefined;

export interface Strategy {
  highWaterMark?: number;
  size?: SizeFunction;
}

export function readStrategy(strategy: Strategy | null, defaultMark: number): [number, SizeFunction] {
  const size = checkCallback(strategy?.size, "size");
  const highWaterMark = Number(strategy?.highWaterMark === undefined ? defaultMark : strategy.highWaterMark);
  if (!(highWaterMark >= 0)) throw new RangeError(`highWaterMark must be 0 or more, not ${highWaterMark}`);
  return [highWaterMark, size];
}

export function measureChunk(size: NonNullable<SizeFunction>, chunk: Chunk): number {
  const result = Number(size(chunk));
  if (result >= 0 && result !== Infinity) return result;
  throw new RangeError(`the size of a chunk must be finite and 0 or more, not ${result}`);
}

export function checkCallback<T>(callback: T, name: string): T {
  if (callback === undefined || typeof callback === "function") return callback;
  throw new TypeError(`${name} must be a function, not ${typeof callback}`);
}

/** The method `name` of an underlying source, sink or transformer, bound to it. */
export function bindMethod(owner: object, name: string): ((...parameters: unknown[]) => unknown) | undefined {
  return checkCallback(Reflect.get(owner, name), name)?.bind(owner);
}

export function ignore(): void {}

/** Awaits the results of one algorithm, one at a time. It is reused, so that a result costs no allocation. */
export class Continuation implements Reaction {
  context: Reaction["context"];
  isRejected = false;
  value: unknown;
  readonly run: (this: Reaction) => void;

  constructor(run: (this: Reaction) => void) {
    this.run = run;
  }

  resumeAfter(result: unknown): void {
    this.context = currentContext;
    if (result === undefined) {
      this.isRejected = false;
      microtasks[microtasks.length] = this;
    } else subscribe(result, this);
  }
}

/** The `closed` or `ready` promise of a reader or writer. Its rejection is never reported as unhandled. */
export class StatePromise {
  isPending = true;
  private readonly resolvers = Promise.withResolvers<void>();
  readonly promise = this.resolvers.promise;

  resolve(): this {
    this.isPending = false;
    this.resolvers.resolve();
    return this;
  }

  /** Returns a new instance if this one has settled. */
  reject(reason: unknown): StatePromise {
    if (!this.isPending) return new StatePromise().reject(reason);
    this.isPending = false;
    this.promise.catch(ignore);
    this.resolvers.reject(reason);
    return this;
  }
}
