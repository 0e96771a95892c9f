/**
 * Turns the project's bundle into a module that exports one async function. That gives both engines top-level `await`,
 * and lets a turn evaluate the project again.
 */

import { findSourceLine, type ProjectBundle } from "./bundle-project.ts";
import type { SourceLine } from "./source-lines.ts";
import type { Engine } from "./toolchain.ts";

export interface ProjectModule {
  code: string;
  lines: (SourceLine | undefined)[];
}

interface Edit {
  start: number;
  end: number;
  text: string;
}

export function wrapProject(bundle: ProjectBundle, engine: Engine): ProjectModule {
  const edits: Edit[] = [];
  const imports: { text: string; source: SourceLine | undefined }[] = [];
  for (const node of bundle.program.body) {
    const { start, end } = node;
    if (node.type === "ImportDeclaration") {
      imports.push({
        text: bundle.code.slice(start, end).replaceAll("\n", " "),
        source: findSourceLine(bundle, start),
      });
      edits.push({ start, end, text: "" });
    } else if (node.type === "ExportNamedDeclaration") {
      const { local } = node.specifiers[0] ?? {};
      edits.push({ start, end, text: `return { agent: ${bundle.code.slice(local?.start, local?.end)} };` });
    }
  }
  if (engine === "starlingmonkey") {
    // The engine would reject the literal, and web/unicode-properties.ts expands the constructor's pattern.
    for (const { start, end, pattern, flags } of bundle.propertyLiterals) {
      edits.push({ start, end, text: ` new RegExp(${JSON.stringify(pattern)}, "${flags}")` });
    }
  }
  const body = applyEdits(bundle.code, edits);
  return {
    code: [...imports.map(({ text }) => text), "export default async function evaluateProject() {", body, "}"].join(
      "\n",
    ),
    lines: [...imports.map(({ source }) => source), undefined, ...bundle.lines],
  };
}

/** Keeps every line at its number. */
function applyEdits(code: string, edits: Edit[]): string {
  let [result, offset] = ["", 0];
  for (const { start, end, text } of edits.toSorted((left, right) => left.start - right.start)) {
    result += code.slice(offset, start) + text + code.slice(start, end).replace(/[^\n]/g, "");
    offset = end;
  }
  return result + code.slice(offset);
}
