/** The engine for a project that names none. */

import type { ProjectBundle } from "./bundle-project.ts";
import type { Engine } from "./toolchain.ts";

/** Only StarlingMonkey decodes these. QuickJS is smaller and faster for all else. */
const LEGACY_DECODER = /\bTextDecoder(?:Stream)?\("(?!utf-?8")([^"]+)"/i;

/** Only the project's own files count: packages name encodings that most agents never use. */
export function chooseEngine({ code, lines }: ProjectBundle): { engine: Engine; reason: string } {
  for (const [index, text] of code.split("\n").entries()) {
    const source = lines[index];
    if (!source || source.file.includes("node_modules/")) continue;
    const encoding = LEGACY_DECODER.exec(text)?.[1];
    if (encoding) return { engine: "starlingmonkey", reason: `because ${source.file}:${source.line} uses ${encoding}` };
  }
  return { engine: "quickjs", reason: "the smaller and faster one" };
}
