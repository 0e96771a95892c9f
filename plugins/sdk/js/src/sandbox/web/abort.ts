/** Installs `AbortController` and `AbortSignal`. StarlingMonkey's own run on its timers, and its `any` starts aborted. */

import { defineEventAttribute } from "event-target-shim";
import { defineGlobalClasses } from "../runtime/globals.ts";
import "./events.ts";

const CONSTRUCTOR_KEY = Symbol();

let abortSignal: (signal: AbortSignal, reason: unknown) => void;

class AbortSignal extends EventTarget {
  #isAborted = false;
  #reason: unknown;
  /** The signals that `any` made from this one. */
  readonly #dependents: AbortSignal[] = [];

  constructor(key: symbol) {
    if (key !== CONSTRUCTOR_KEY) throw new TypeError("Illegal constructor");
    super();
  }

  static abort(reason?: unknown): AbortSignal {
    const signal = new AbortSignal(CONSTRUCTOR_KEY);
    abortSignal(signal, reason);
    return signal;
  }

  static timeout(milliseconds: number): AbortSignal {
    const signal = new AbortSignal(CONSTRUCTOR_KEY);
    const abort = (): void =>
      abortSignal(signal, new DOMException("The operation was aborted due to timeout", "TimeoutError"));
    setTimeout(abort, milliseconds);
    return signal;
  }

  static any(signals: Iterable<AbortSignal>): AbortSignal {
    const sources = [...signals];
    const aborted = sources.find((source) => source.#isAborted);
    if (aborted) return AbortSignal.abort(aborted.#reason);
    const signal = new AbortSignal(CONSTRUCTOR_KEY);
    for (const source of sources) source.#dependents.push(signal);
    return signal;
  }

  get aborted(): boolean {
    return this.#isAborted;
  }

  get reason(): unknown {
    return this.#reason;
  }

  throwIfAborted(): void {
    if (this.#isAborted) throw this.#reason;
  }

  static {
    abortSignal = (signal, reason = new DOMException("This operation was aborted", "AbortError")) => {
      // Every dependent is aborted before the first listener runs.
      const signals = new Set([signal]);
      for (const affected of signals) {
        if (affected.#isAborted) signals.delete(affected);
        else [affected.#isAborted, affected.#reason] = [true, reason];
        for (const dependent of affected.#dependents.splice(0)) signals.add(dependent);
      }
      for (const affected of signals) affected.dispatchEvent(new Event("abort"));
    };
  }
}

class AbortController {
  readonly signal = new AbortSignal(CONSTRUCTOR_KEY);

  abort(reason?: unknown): void {
    abortSignal(this.signal, reason);
  }
}

defineEventAttribute(AbortSignal.prototype, "abort");
defineGlobalClasses({ AbortController, AbortSignal });
