/** The table that src/sandbox/web/unicode-properties.ts reads. */

import type { Toolchain } from "./toolchain.ts";

/** For each valid escape, its code points as the inside of a character class. */
export function expandPropertyEscapes(toolchain: Toolchain, escapes: Set<string>): Record<string, string> {
  const rewritePattern = toolchain.load<typeof import("regexpu-core").default>("regexpu-core");
  const table: Record<string, string> = {};
  for (const propertyEscape of escapes) {
    try {
      const expanded = rewritePattern(propertyEscape, "u", { unicodePropertyEscapes: "transform" });
      table[propertyEscape] = expanded.replace(/^\[(.*)\]$/s, "$1");
    } catch {
      // The text is not a property, or is a property of strings. The engine rejects it if it is used as a pattern.
    }
  }
  return table;
}
