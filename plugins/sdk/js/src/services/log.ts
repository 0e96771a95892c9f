/** The operator's log. `console` writes to it too. */

import type { Level } from "../contract.ts";
import { callHost, checkText } from "../host.ts";
import { formatValue } from "../inspect.ts";

export type { Level };

function createWriter(level: Level): (...values: unknown[]) => void {
  return (...values) => callHost(({ log }) => log.write(level, checkText(values.map(formatValue).join(" "))));
}

export const debug = createWriter("debug");
export const info = createWriter("info");
export const warn = createWriter("warn");
export const error = createWriter("error");
