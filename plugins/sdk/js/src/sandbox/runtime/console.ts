/** `console`, which writes to the operator's log. */

import { hasHostImports } from "../../host.ts";
import { formatValue } from "../../inspect.ts";
import * as log from "../../services/log.ts";
import { readClock } from "./timers.ts";

const counts = new Map<string, number>();
const startTimes = new Map<string, number>();

/** Substitutes `%s` and its kind in a leading string. */
function applyFormat([template, ...values]: unknown[]): unknown[] {
  if (typeof template !== "string" || values.length === 0) return [template, ...values];
  const text = template.replace(/%([sdifoOjc%])/g, (specifier, kind: string) => {
    if (kind === "%") return "%";
    if (values.length === 0) return specifier;
    const value = values.shift();
    return kind === "c" ? "" : formatValue(kind === "i" ? Math.trunc(Number(value)) : value);
  });
  return [text, ...values];
}

function createWriter(write: (...values: unknown[]) => void): (...values: unknown[]) => void {
  return (...values) => {
    // The build has no log.
    if (hasHostImports() && values.length > 0) write(...applyFormat(values));
  };
}

const info = createWriter(log.info);
const error = createWriter(log.error);

function timeLog(label = "default", ...values: unknown[]): void {
  const startTime = startTimes.get(label);
  if (startTime !== undefined) info(`${label}: ${(readClock() - startTime).toFixed(3)}ms`, ...values);
}

export const console = {
  debug: createWriter(log.debug),
  log: info,
  info,
  warn: createWriter(log.warn),
  error,
  dir: (value: unknown): void => info(value),
  dirxml: info,
  table: (value: unknown): void => info(value),
  // Log lines are independent records, so there is no indentation or screen to manage.
  group: info,
  groupCollapsed: info,
  groupEnd(): void {},
  clear(): void {},
  trace(...values: unknown[]): void {
    error(Object.assign(new Error(values.map(formatValue).join(" ")), { name: "Trace" }));
  },
  assert(condition: unknown, ...values: unknown[]): void {
    if (!condition) error("Assertion failed:", ...values);
  },
  count(label = "default"): void {
    counts.set(label, (counts.get(label) ?? 0) + 1);
    info(`${label}: ${counts.get(label)}`);
  },
  countReset: (label = "default"): void => void counts.delete(label),
  time: (label = "default"): void => void startTimes.set(label, readClock()),
  timeLog,
  timeEnd(label = "default"): void {
    timeLog(label);
    startTimes.delete(label);
  },
};
