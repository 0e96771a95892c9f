/** What StarlingMonkey gets wrong, and how an export waits on it. */

import "./globals.ts";
import type * as wit from "../../contract.ts";
import { requireHmac } from "../web/algorithms.ts";
import { performCheckpoint, runIteration } from "./event-loop.ts";
import { defineGlobals } from "./globals.ts";
import { EnginePromise } from "./promise.ts";

const engineThen = EnginePromise.prototype.then;
/** Reactions to the engine's own promises, such as those of `crypto.subtle`, that have not run. */
let engineReactionCount = 0;
/** Bounds the wait for a promise of the engine that never settles. */
const MAX_ENGINE_TICKS = 1000;
let remainingEngineTicks = 0;

// biome-ignore lint/suspicious/noThenProperty: this is a promise
Object.defineProperty(EnginePromise.prototype, "then", {
  value(this: Promise<unknown>, ...callbacks: []): Promise<unknown> {
    const onSettled = (): void => void engineReactionCount--;
    engineReactionCount++;
    remainingEngineTicks = MAX_ENGINE_TICKS;
    engineThen.call(this, onSettled, onSettled);
    return engineThen.apply(this, callbacks);
  },
});

// A handler that returns one of these promises must be recognized as async. An RSA or ECDSA key would trap, because the
// toolchain removes the WASI function that seeds OpenSSL.
for (const name of ["digest", "importKey", "sign", "verify"] as const) {
  const method = SubtleCrypto.prototype[name];
  Object.defineProperty(SubtleCrypto.prototype, name, {
    async value(this: SubtleCrypto, ...parameters: unknown[]): Promise<unknown> {
      if (name === "importKey") requireHmac(parameters[2] as AlgorithmIdentifier);
      return await Reflect.apply(method, this, parameters);
    },
  });
}

// Its getters throw outside a fetch event, and libraries read them to detect a browser.
Reflect.deleteProperty(globalThis, "location");
defineGlobals({ location: undefined });

/** Returns to the engine, through a promise of its own, only while the engine has jobs to run. */
export function runEventLoop<T>(
  poll: wit.Poll,
  getResult: () => T | undefined,
  onError: (error: unknown) => T,
): T | Promise<T> {
  const { promise, resolve } = EnginePromise.withResolvers<T>();
  const resume = (): void => {
    try {
      for (performCheckpoint(); ; runIteration(poll)) {
        const result = getResult();
        if (result !== undefined) return void resolve(result);
        if (engineReactionCount > 0 && remainingEngineTicks-- > 0) {
          return void engineThen.call(EnginePromise.resolve(), resume);
        }
      }
    } catch (error) {
      resolve(onError(error));
    }
  };
  resume();
  return promise;
}

/** Resolves when the engine has no job left that top-level code awaits. */
export function runEngineJobs(): Promise<void> {
  performCheckpoint();
  const tick = EnginePromise.resolve();
  return engineReactionCount > 0 && remainingEngineTicks-- > 0
    ? (engineThen.call(tick, runEngineJobs) as Promise<void>)
    : tick;
}

/** The engine collects before its snapshot by itself. */
export function prepareSnapshot(_headroomBytes: number): void {}
