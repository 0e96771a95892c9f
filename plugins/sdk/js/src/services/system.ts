import { callHost, clampU32, scheduler } from "../host.ts";

/** The most that the host gives in one call. */
const MAX_RANDOM_BYTES_PER_CALL = 65_536;
const MAX_TIMER_MS = 2 ** 31 - 1;

/** Waits without using CPU time. In a test it returns at once. */
export function sleep(milliseconds: number): void {
  callHost(({ system }) => system.sleep(clampU32(milliseconds)));
}

/** As `sleep`, but other work continues. */
export function sleepAsync(milliseconds: number): Promise<void> {
  return callHost(() => scheduler.sleep(Math.min(clampU32(milliseconds), MAX_TIMER_MS)));
}

/** Secure random bytes, different in every sandbox. */
export function randomBytes(length: number): Uint8Array {
  const random = new Uint8Array(length);
  for (let start = 0; start < random.length; start += MAX_RANDOM_BYTES_PER_CALL) {
    const chunk = callHost(({ system }) => system.random(Math.min(MAX_RANDOM_BYTES_PER_CALL, random.length - start)));
    random.set(chunk, start);
  }
  return random;
}
