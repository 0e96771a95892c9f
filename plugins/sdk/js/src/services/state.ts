/** A durable key-value store: `state.context.load("key")`. A write is durable when it returns. */

import { decodeJson, encodeJson, type Json } from "../content.ts";
import type { Scope } from "../contract.ts";
import { callHost, checkText, toUint8Array } from "../host.ts";

/** The most keys that the host lists in one call. */
export const KEYS_PER_CALL = 1000;

type Value = Uint8Array | string;

function lowerValue(value: Value | null | undefined): Uint8Array | null {
  return value === undefined || value === null ? null : toUint8Array(value);
}

export class Store {
  private readonly scope: Scope;

  constructor(scope: Scope) {
    this.scope = scope;
  }

  get(key: string): Uint8Array | undefined {
    return callHost(({ state }) => state.get(this.scope, checkText(key))) ?? undefined;
  }

  set(key: string, value: Value): void {
    callHost(({ state }) => state.set(this.scope, checkText(key), toUint8Array(value)));
  }

  delete(key: string): void {
    callHost(({ state }) => state.set(this.scope, checkText(key), null));
  }

  /** Stores `value` only if the key now holds `expected`, and returns whether it did. Undefined means absent. */
  compareAndSwap(key: string, expected: Value | undefined, value: Value | undefined): boolean {
    return callHost(({ state }) =>
      state.compareAndSwap(this.scope, checkText(key), lowerValue(expected), lowerValue(value)),
    );
  }

  /** Every key that starts with `prefix`, in byte order. */
  keys(prefix = ""): string[] {
    const keys: string[] = [];
    for (;;) {
      const page = callHost(({ state }) => state.keys(this.scope, checkText(prefix), keys.at(-1) ?? null));
      keys.push(...page);
      if (page.length < KEYS_PER_CALL) return keys;
    }
  }

  /** As `get`, from JSON. */
  load<T = Json>(key: string): T | undefined {
    return decodeJson(this.get(key));
  }

  /** As `set`, in JSON. */
  save(key: string, value: Json): void {
    this.set(key, encodeJson(value));
  }

  /** Changes a JSON value atomically and returns the result. `change` runs again if another task wrote first. */
  update<T = Json>(key: string, change: (value: T | undefined) => T): T {
    for (;;) {
      const stored = this.get(key);
      const value = change(decodeJson(stored));
      if (this.compareAndSwap(key, stored, encodeJson(value))) return value;
    }
  }
}

/** Shared by all of this agent's tasks, whoever the caller. */
export const agent: Store = new Store("agent");
/** Private to this agent, this caller and this task's context. */
export const context: Store = new Store("context");
