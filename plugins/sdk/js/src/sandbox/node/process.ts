/** `process` as edge runtimes have it. It claims no version of Node.js, so libraries take their portable code path. */

import { defineGlobals } from "../runtime/globals.ts";
import { env } from "./environment.ts";

type Listener = (...parameters: unknown[]) => void;

function createOutput(write: (line: string) => void) {
  return {
    isTTY: false,
    write(chunk: string | Uint8Array, ...rest: unknown[]): boolean {
      write((typeof chunk === "string" ? chunk : new TextDecoder().decode(chunk)).replace(/\n$/, ""));
      const callback = rest.at(-1);
      if (typeof callback === "function") nextTick(callback as Listener);
      return true;
    },
  };
}

export { env };
export const argv: string[] = [];
export const arch = "wasm32";
export const platform = "wasi";
export const version = "";
export const versions = {};
export const stdout = createOutput(console.info);
export const stderr = createOutput(console.warn);
export const cwd = (): string => "/";
export const emitWarning = (warning: unknown): void => console.warn(warning);
export const uptime = (): number => performance.now() / 1000;

export function nextTick(callback: Listener, ...parameters: unknown[]): void {
  queueMicrotask(() => callback(...parameters));
}

export function hrtime([startSeconds, startNanoseconds] = [0, 0]): [number, number] {
  const nanoseconds = Math.round(performance.now() * 1e6) - startSeconds * 1e9 - startNanoseconds;
  return [Math.floor(nanoseconds / 1e9), nanoseconds % 1e9];
}
hrtime.bigint = (): bigint => BigInt(Math.round(performance.now() * 1e6));

/** A sandbox gets no signals and no `exit` event, so a listener would never run. */
const ignoreListener = (): object => process;

const process = {
  arch,
  argv,
  cwd,
  emitWarning,
  env,
  hrtime,
  nextTick,
  platform,
  stderr,
  stdout,
  uptime,
  version,
  versions,
  on: ignoreListener,
  once: ignoreListener,
  off: ignoreListener,
  removeListener: ignoreListener,
};
defineGlobals({ process });

export default process;
