/** The microtask queue, and the async context that each microtask runs in. */

/** The stores of every `AsyncLocalStorage`. It is never mutated, so capturing it copies only a reference. */
export type AsyncContext = ReadonlyMap<object, unknown> | undefined;

export interface Microtask {
  context: AsyncContext;
  run(): void;
}

export let currentContext: AsyncContext;
export let microtasks: Microtask[] = [];

export function setContext(context: AsyncContext): void {
  currentContext = context;
}

export function queueMicrotask(callback: () => void): void {
  if (typeof callback !== "function") throw new TypeError(`callback must be a function, not ${typeof callback}`);
  microtasks.push({ context: currentContext, run: callback });
}

export function runMicrotasks(): void {
  while (microtasks.length > 0) {
    const batch = microtasks;
    microtasks = [];
    // An indexed loop, because the interpreters allocate for an iterator.
    for (let index = 0; index < batch.length; index++) {
      const microtask = batch[index] as Microtask;
      currentContext = microtask.context;
      microtask.run();
    }
  }
  currentContext = undefined;
}
