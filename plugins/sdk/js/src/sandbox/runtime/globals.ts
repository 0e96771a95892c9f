/** The globals of every plugin. Import this before any module that reads one. */

import "./async-functions.ts";
import { console } from "./console.ts";
import "./locale.ts";
import { queueMicrotask } from "./microtasks.ts";
import { RuntimePromise } from "./promise.ts";
import "./random.ts";
import { clearTimer, readClock, setInterval, setTimeout } from "./timers.ts";

/** Defines writable globals over whatever the engine has, including its accessors. */
export function defineGlobals(globals: Record<string, unknown>): void {
  for (const [name, value] of Object.entries(globals)) {
    Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
  }
}

/** As `defineGlobals`, and gives each class its `Symbol.toStringTag`, by which libraries recognize instances. */
export function defineGlobalClasses(classes: Record<string, { prototype: object }>): void {
  for (const [name, Class] of Object.entries(classes)) {
    Object.defineProperty(Class.prototype, Symbol.toStringTag, { value: name, configurable: true });
    // The bundler renames a class that shadows a global.
    Object.defineProperty(Class, "name", { value: name });
  }
  defineGlobals(classes);
}

let timeOrigin: number | undefined;

defineGlobals({
  Promise: RuntimePromise,
  queueMicrotask,
  setTimeout,
  setInterval,
  clearTimeout: clearTimer,
  clearInterval: clearTimer,
  console,
  self: globalThis,
  performance: {
    now: readClock,
    get timeOrigin(): number {
      const elapsed = readClock();
      // A value from the build must not reach the snapshot.
      if (elapsed === 0) return Date.now();
      timeOrigin ??= Date.now() - elapsed;
      return timeOrigin;
    },
  },
});

// These two would use the engine's promises.
Object.defineProperty(Array, "fromAsync", {
  async value(
    items: AsyncIterable<unknown> | ArrayLike<unknown>,
    map?: (item: unknown, index: number) => unknown,
    thisValue?: unknown,
  ): Promise<unknown[]> {
    const isIterable = Symbol.asyncIterator in Object(items) || Symbol.iterator in Object(items);
    const array: unknown[] = [];
    for await (const item of isIterable ? (items as AsyncIterable<unknown>) : Array.from(items as ArrayLike<unknown>)) {
      array.push(map === undefined ? item : await map.call(thisValue, item, array.length));
    }
    return array;
  },
});
Reflect.deleteProperty(globalThis, "AsyncDisposableStack");
