/** Translates the frames of a stack trace from lines of the bundle to lines of their source files. */

/**
 * The build appends this. Each run is `BUNDLE_LINE FILE_INDEX SOURCE_LINE`, and lasts until the next. The SDK's own
 * lines have the index -1.
 */
declare const warrenSourceLocations: () => { files: string; runs: string };

const FRAME = /^(?:\s*at )?(.*?)(?: \(|@|^)[^\s@]*bundle\.js:(\d+)/;

let table: { files: string[]; runs: string[] } | undefined;

function findLocation(bundleLine: number): string | undefined {
  if (!table) {
    const { files, runs } = warrenSourceLocations();
    table = { files: files.split("\n"), runs: runs.split(",") };
  }
  let [low, high] = [0, table.runs.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (Number.parseInt(table.runs[middle] as string, 10) <= bundleLine) low = middle + 1;
    else high = middle;
  }
  const [startLine = 0, fileIndex = -1, sourceLine = 0] = table.runs[low - 1]?.split(" ").map(Number) ?? [];
  return fileIndex < 0 ? undefined : `${table.files[fileIndex]}:${sourceLine + bundleLine - startLine}`;
}

export function translateStack(stack: string): string[] {
  return stack.split("\n").flatMap((frame) => {
    const [, name, line] = FRAME.exec(frame) ?? [];
    const location = line && findLocation(Number(line));
    return location ? [`at ${name || "<anonymous>"} (${location})`] : [];
  });
}
