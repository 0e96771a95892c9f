/**
 * The global `Promise` of a plugin. The engines' own cannot serve: QuickJS runs no job during a synchronous export, and
 * neither engine reports unhandled rejections or propagates an async context.
 *
 * A function call is the interpreters' largest cost, and a class's field initializers are one more call. So the hot
 * paths here, in async-functions.ts and in the streams are flat, and assign their fields.
 */

import { currentContext, type Microtask, microtasks } from "./microtasks.ts";

type Callback = (value: unknown) => unknown;
type Executor = (resolve: Callback, reject: Callback) => void;

/** A microtask that is queued, with the result filled in, when a promise settles. */
export interface Reaction extends Microtask {
  isRejected: boolean;
  value: unknown;
}

/** Undefined while the promise is pending. */
export const IS_REJECTED = Symbol("isRejected");
/** The reactions while the promise is pending, and the result afterwards. */
export const SLOT = Symbol("slot");

export const EnginePromise: PromiseConstructor = Promise;
/** Rejected promises with no reaction, and their reasons. The event loop empties it after each microtask checkpoint. */
export const unhandledRejections = new Map<RuntimePromise, unknown>();

export class RuntimePromise {
  declare [IS_REJECTED]: boolean | undefined;
  declare [SLOT]: unknown;

  constructor(executor: Executor) {
    if (typeof executor !== "function") throw new TypeError(`executor must be a function, not ${typeof executor}`);
    runExecutor(this, executor, undefined);
  }

  // biome-ignore lint/suspicious/noThenProperty: this is a promise
  then(onFulfilled?: Callback | null, onRejected?: Callback | null): RuntimePromise {
    const derived = createObject(promisePrototype);
    subscribe(this, createThenReaction(derived, onFulfilled, onRejected), true);
    return this.constructor === RuntimePromise ? derived : convertToSpecies(this, derived);
  }

  // biome-ignore-start lint/complexity/noThisInStatic: a subclass resolves to an instance of its own
  static resolve(value: unknown): RuntimePromise {
    if (value instanceof RuntimePromise && value.constructor === this) return value;
    if (this !== RuntimePromise) return new this((resolve) => resolve(value));
    const promise = createObject(promisePrototype);
    resolvePromise(promise, value);
    return promise;
  }
  // biome-ignore-end lint/complexity/noThisInStatic: a subclass resolves to an instance of its own
}

/** `createObject(promisePrototype)` is a pending promise, for `resolvePromise` or `settlePromise` to complete once. */
export const createObject: (prototype: RuntimePromise) => RuntimePromise = Object.create;
export const promisePrototype = RuntimePromise.prototype;
const ownThen = promisePrototype.then;

// The engine's `all`, `race`, `catch`, `finally` and the rest work on any class that has `then`.
Object.setPrototypeOf(RuntimePromise, EnginePromise);
Object.setPrototypeOf(promisePrototype, EnginePromise.prototype);
Object.defineProperty(RuntimePromise, "name", { value: "Promise" });

function convertToSpecies(source: RuntimePromise, derived: RuntimePromise): RuntimePromise {
  const Species = Reflect.get(source.constructor, Symbol.species) ?? RuntimePromise;
  return new Species((resolve: Callback, reject: Callback) => derived.then(resolve, reject));
}

interface ThenReaction extends Reaction {
  derived: RuntimePromise;
  onFulfilled: unknown;
  onRejected: unknown;
}

function createThenReaction(derived: RuntimePromise, onFulfilled: unknown, onRejected: unknown): ThenReaction {
  return {
    context: currentContext,
    run: runThenReaction,
    isRejected: false,
    value: undefined,
    derived,
    onFulfilled,
    onRejected,
  };
}

function runThenReaction(this: ThenReaction): void {
  const callback = this.isRejected ? this.onRejected : this.onFulfilled;
  if (typeof callback !== "function") {
    settlePromise(this.derived, this.isRejected, this.value);
    return;
  }
  try {
    resolvePromise(this.derived, callback(this.value));
  } catch (error) {
    settlePromise(this.derived, true, error);
  }
}

function runExecutor(promise: RuntimePromise, executor: Executor, thisValue: unknown): void {
  let isResolved = false;
  const resolve = (value: unknown): void => {
    if (isResolved) return;
    isResolved = true;
    resolvePromise(promise, value);
  };
  const reject = (reason: unknown): void => {
    if (isResolved) return;
    isResolved = true;
    settlePromise(promise, true, reason);
  };
  try {
    executor.call(thisValue, resolve, reject);
  } catch (error) {
    reject(error);
  }
}

export function settlePromise(promise: RuntimePromise, isRejected: boolean, value: unknown): void {
  const reactions = promise[SLOT] as Reaction[] | undefined;
  promise[SLOT] = value;
  promise[IS_REJECTED] = isRejected;
  if (reactions === undefined) {
    if (isRejected) unhandledRejections.set(promise, value);
    return;
  }
  for (let index = 0; index < reactions.length; index++) {
    const reaction = reactions[index] as Reaction;
    reaction.isRejected = isRejected;
    reaction.value = value;
    microtasks[microtasks.length] = reaction;
  }
}

export function resolvePromise(promise: RuntimePromise, value: unknown): void {
  let then: unknown;
  if (typeof value === "object" ? value !== null : typeof value === "function") {
    try {
      if (value === promise) throw new TypeError("a promise cannot resolve to itself");
      then = (value as PromiseLike<unknown>).then;
    } catch (error) {
      settlePromise(promise, true, error);
      return;
    }
  }
  if (typeof then === "function") {
    const adoption = { context: currentContext, run: adoptThenable, promise, thenable: value, callThen: then };
    microtasks[microtasks.length] = adoption;
  } else if (promise[SLOT] === undefined) {
    promise[SLOT] = value;
    promise[IS_REJECTED] = false;
  } else settlePromise(promise, false, value);
}

function adoptThenable(this: { promise: RuntimePromise; thenable: unknown; callThen: unknown }): void {
  if (this.callThen === ownThen && this.thenable instanceof RuntimePromise)
    subscribe(this.thenable as RuntimePromise, createThenReaction(this.promise, undefined, undefined), true);
  else runExecutor(this.promise, this.callThen as Executor, this.thenable);
}

/** Queues `reaction` as `await value` would. `isDirect` bypasses the `then` of a subclass. */
export function subscribe(value: unknown, reaction: Reaction, isDirect?: boolean): void {
  let promise = value as RuntimePromise;
  if (!isDirect && (promise?.constructor !== RuntimePromise || promise.then !== ownThen)) {
    promise = createObject(promisePrototype);
    resolvePromise(promise, value);
  }
  const isRejected = promise[IS_REJECTED];
  if (isRejected !== undefined) {
    if (isRejected) unhandledRejections.delete(promise);
    reaction.isRejected = isRejected;
    reaction.value = promise[SLOT];
    microtasks[microtasks.length] = reaction;
  } else if (promise[SLOT] === undefined) promise[SLOT] = [reaction];
  else (promise[SLOT] as Reaction[]).push(reaction);
}
