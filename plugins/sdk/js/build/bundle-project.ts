/** The first pass: bundles the project with its packages, and finds what the result refers to. */

import { isBuiltin } from "node:module";
import path from "node:path";
import type { Program, Token } from "acorn";
import { BuildError } from "./diagnostics.ts";
import { CONDITIONS, createProjectResolver } from "./resolve.ts";
import { mapLines, type SourceLine } from "./source-lines.ts";
import type { Toolchain } from "./toolchain.ts";

/** Longer than the name of any global or algorithm. */
const MAX_NAME_LENGTH = 40;

export interface RegExpLiteral {
  start: number;
  end: number;
  pattern: string;
  flags: string;
}

export interface ProjectBundle {
  code: string;
  program: Program;
  lines: (SourceLine | undefined)[];
  /** Every identifier, property name and short string. */
  names: Set<string>;
  /** Each `\p{…}` and `\P{…}` of a regular expression or string. */
  propertyEscapes: Set<string>;
  /** The regular expressions that have one. */
  propertyLiterals: RegExpLiteral[];
}

export async function bundleProject(toolchain: Toolchain, entry: string): Promise<ProjectBundle> {
  const contents = `import * as project from ${JSON.stringify(path.resolve(entry))};
    export default Reflect.get(project, "default");`;
  const { outputFiles } = await toolchain.esbuild.build({
    stdin: { contents, resolveDir: process.cwd() },
    outfile: "project.js",
    write: false,
    bundle: true,
    format: "esm",
    target: "es2022",
    // These stay literals, for the engine that has no property tables to find them.
    supported: { "regexp-set-notation": true },
    conditions: CONDITIONS,
    define: { "process.env.NODE_ENV": '"production"' },
    plugins: [createProjectResolver()],
    legalComments: "none",
    sourcemap: "external",
    sourcesContent: false,
    logLevel: "silent",
  });
  const [map = "", code = ""] = outputFiles.map((file) => file.text);
  const lines = mapLines(code, map).map((source) => (source?.file === "<stdin>" ? undefined : source));
  const bundle = { code, lines, ...scanCode(toolchain, code) };
  checkImports(bundle);
  return bundle;
}

function scanCode(toolchain: Toolchain, code: string): Omit<ProjectBundle, "code" | "lines"> {
  const acorn = toolchain.load<typeof import("acorn")>("acorn");
  const [names, propertyEscapes] = [new Set<string>(), new Set<string>()];
  const propertyLiterals: RegExpLiteral[] = [];
  const onToken = (token: Token): void => {
    const value = Reflect.get(token, "value");
    const text = token.type === acorn.tokTypes.regexp ? value.pattern : value;
    if (typeof text !== "string") return;
    if (text.length <= MAX_NAME_LENGTH) names.add(text);
    const escapes =
      text.includes("{") &&
      (token.type === acorn.tokTypes.template ? code.slice(token.start, token.end) : text).match(/\\[pP]\{[\w=]+\}/g);
    if (!escapes) return;
    for (const propertyEscape of escapes) propertyEscapes.add(propertyEscape);
    if (token.type === acorn.tokTypes.regexp) propertyLiterals.push({ ...value, start: token.start, end: token.end });
  };
  const program = acorn.parse(code, { ecmaVersion: "latest", sourceType: "module", onToken });
  return { program, names, propertyEscapes, propertyLiterals };
}

export function findSourceLine({ code, lines }: ProjectBundle, offset: number): SourceLine | undefined {
  let index = 0;
  for (let end = code.indexOf("\n"); end >= 0 && end < offset; end = code.indexOf("\n", end + 1)) index++;
  return lines[index];
}

function checkImports(bundle: ProjectBundle): void {
  const errors = bundle.program.body.flatMap((node) =>
    node.type === "ImportDeclaration" && isBuiltin(String(node.source.value))
      ? [{ text: `Could not resolve "${node.source.value}"`, location: findSourceLine(bundle, node.start) }]
      : [],
  );
  if (errors.length > 0) throw new BuildError(errors);
}
