/** The text of a value in the log. */

/** Bounds the output for a cycle of causes, or a large `AggregateError`. */
const MAX_NESTED_ERRORS = 16;

let parseStack = (stack: string): string[] => stack.match(/(?<=^\s+)at .*/gm) ?? [];

/** Sets the function that gives the frames of a `stack`. */
export function setStackParser(parser: (stack: string) => string[]): void {
  parseStack = parser;
}

export function formatValue(value: unknown): string {
  if (isError(value)) return formatError(value, new Set());
  if (typeof value !== "object") return String(value);
  try {
    return JSON.stringify(value, (_key, item) => (isError(item) ? formatValue(item) : item));
  } catch {
    // A cycle, or a BigInt.
    return Object.prototype.toString.call(value);
  }
}

function formatError(error: Error, visited: Set<unknown>): string {
  visited.add(error);
  const lines = [String(error), ...parseStack(String(error.stack ?? "")).map((frame) => `    ${frame}`)];
  const causes: unknown[] = error instanceof AggregateError ? [...error.errors] : [];
  if (error.cause !== undefined) causes.push(error.cause);
  for (const cause of causes) {
    if (visited.size > MAX_NESTED_ERRORS || visited.has(cause)) continue;
    lines.push(`Caused by: ${isError(cause) ? formatError(cause, visited) : formatValue(cause)}`);
    visited.add(cause);
  }
  return lines.join("\n");
}

/**
 * StarlingMonkey's bindings throw from another realm, whose classes `instanceof` does not know, and its
 * `DOMException` is no `Error`.
 */
export function isError(value: unknown): value is Error {
  return value instanceof Error || Error.isError(value) || value instanceof DOMException;
}
