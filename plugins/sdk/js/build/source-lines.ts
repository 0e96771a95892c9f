/** Line-level source maps. */

import { SourceMap, type SourceMapping } from "node:module";

export interface SourceLine {
  file: string;
  /** From 1. */
  line: number;
}

/** For each line of `code`, where its first token came from. */
export function mapLines(code: string, mapJson: string): (SourceLine | undefined)[] {
  const sourceMap = new SourceMap(JSON.parse(mapJson));
  return code.split("\n").map((text, index) => {
    const entry = sourceMap.findEntry(index, text.search(/\S|$/)) as Partial<SourceMapping>;
    const { generatedLine, originalSource, originalLine = 0 } = entry;
    // A segment of generated code has no source.
    return generatedLine === index && originalSource ? { file: originalSource, line: originalLine + 1 } : undefined;
  });
}

/** The table that src/sandbox/runtime/source-locations.ts reads. */
export function encodeLines(lines: (SourceLine | undefined)[]): { files: string; runs: string } {
  const fileIndexes = new Map<string, number>();
  const runs: string[] = [];
  let [previousFileIndex, previousOffset] = [-1, 0];
  for (const [index, source] of lines.entries()) {
    const fileIndex = source ? fileIndexes.getOrInsert(source.file, fileIndexes.size) : -1;
    const offset = source ? source.line - index : 0;
    if (fileIndex === previousFileIndex && offset === previousOffset) continue;
    [previousFileIndex, previousOffset] = [fileIndex, offset];
    runs.push(source ? `${index + 1} ${fileIndex} ${source.line}` : `${index + 1}`);
  }
  return { files: [...fileIndexes.keys()].join("\n"), runs: runs.join() };
}
