/** What QuickJS lacks or would freeze in its build-time snapshot, and how an export waits on it. */

import "./globals.ts";
import type * as wit from "../../contract.ts";
import { randomBytes } from "../../services/system.ts";
import { runIteration } from "./event-loop.ts";
import { defineGlobals } from "./globals.ts";
import { Utf8Decoder, Utf8Encoder } from "./utf8.ts";

const crypto = {
  getRandomValues<T extends ArrayBufferView>(array: T): T {
    new Uint8Array(array.buffer, array.byteOffset, array.byteLength).set(randomBytes(array.byteLength));
    return array;
  },
  randomUUID(): string {
    const random = randomBytes(16);
    random[6] = ((random[6] as number) & 0x0f) | 0x40;
    random[8] = ((random[8] as number) & 0x3f) | 0x80;
    const hex = Array.from(random, (byte) => byte.toString(16).padStart(2, "0")).join("");
    return hex.replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
  },
};

defineGlobals({ TextEncoder: Utf8Encoder, TextDecoder: Utf8Decoder, crypto });
// The default of 10 would be used up by the frames of the SDK.
Error.stackTraceLimit = 30;

export function runEventLoop<T>(poll: wit.Poll, getResult: () => T | undefined, onError: (error: unknown) => T): T {
  try {
    for (;;) {
      const result = getResult();
      if (result !== undefined) return result;
      runIteration(poll);
    }
  } catch (error) {
    return onError(error);
  }
}

/**
 * The last step before the snapshot. The engine collects when its heap passes a threshold, and then raises that. Were
 * the snapshot just short of it, every turn would collect, and so write to every object.
 */
export function prepareSnapshot(headroomBytes: number): void {
  Array.of(new ArrayBuffer(headroomBytes));
}
