/** The second pass: joins the project to the runtime and the polyfills that it needs. */

import { isBuiltin } from "node:module";
import path from "node:path";
import type { BuildFailure, Plugin } from "esbuild";
import type { ProjectBundle } from "./bundle-project.ts";
import { BuildError } from "./diagnostics.ts";
import { selectFeatures } from "./features.ts";
import { encodeLines, mapLines } from "./source-lines.ts";
import { type Engine, getSdkPath, isInside, SDK_SOURCE, type Toolchain } from "./toolchain.ts";
import { expandPropertyEscapes } from "./unicode-properties.ts";
import { type ProjectModule, wrapProject } from "./wrap-project.ts";

const WIT_VERSION = "1.1.0";
const INTERFACES = ["task", "log", "settings", "system", "state", "http", "models", "tools", "agents"];
const PROJECT_MODULE = "warren:project";
/** Becomes a top-level `await` after bundling, since esbuild refuses one when it lowers async functions. */
const ENGINE_AWAIT = "warrenEngineAwait";
/** What a turn can allocate before QuickJS first collects: this, or the multiple of the code's size if that is more. */
const MIN_HEADROOM_BYTES = 512 << 10;
const HEADROOM_PER_CODE_BYTE = 4;

/** Modules of the polyfill packages that the SDK's own replace. */
const POLYFILL_ALIASES: Record<string, string> = {
  "abort-controller": "sandbox/node/abort-controller.ts",
  "fetch-blob": "sandbox/web/blob.ts",
  "fetch-blob/file.js": "sandbox/web/file.ts",
  "process/": "sandbox/node/process.ts",
};

/** Replacements for esbuild's helpers, from src/sandbox/runtime/async-functions.ts. */
const ASYNC_HELPERS = {
  __async: "warrenRunAsyncFunction",
  __asyncGenerator: "(self, parameters, body) => warrenCreateAsyncGenerator(body.apply(self, parameters), __await)",
};

export interface BuildEnvironment {
  placeholders: Record<string, string>;
  build: Record<string, string>;
}

export async function bundlePlugin(
  toolchain: Toolchain,
  project: ProjectBundle,
  engine: Engine,
  environment: BuildEnvironment,
): Promise<string> {
  const projectModule = wrapProject(project, engine);
  const features = selectFeatures(project.names, engine);
  const hasProperties = engine === "starlingmonkey" && project.propertyEscapes.size > 0;
  if (hasProperties) features.unshift("web/unicode-properties.ts");
  const usesProcess =
    features.includes("node/process.ts") || /sandbox\/node\/(path|process|stream|util)\b/.test(project.code);
  const headroom = Math.max(MIN_HEADROOM_BYTES, project.code.length * HEADROOM_PER_CODE_BYTE);

  const { outputFiles } = await toolchain.esbuild
    .build({
      stdin: { contents: createEntry(engine, features, usesProcess, headroom), resolveDir: SDK_SOURCE },
      outfile: "bundle.js",
      write: false,
      bundle: true,
      format: "esm",
      target: "es2022",
      // Async functions become generators over the SDK's `Promise`, and an unbundled `import()` rejects.
      supported: { "async-await": false, "dynamic-import": false, "regexp-set-notation": true },
      external: ["warren:agent/*", "wasi:*"],
      plugins: [createRuntimeResolver(toolchain, projectModule)],
      // The project's tsconfig.json must not change how the SDK compiles.
      tsconfigRaw: {},
      define: { "process.env.NODE_DEBUG": "false" },
      legalComments: "none",
      sourcemap: "external",
      sourcesContent: false,
      logLevel: "silent",
    })
    .catch((failure: BuildFailure) => {
      throw new BuildError(
        failure.errors.map(({ text, location }) => ({
          text,
          location: location?.file.endsWith(PROJECT_MODULE) ? projectModule.lines[location.line - 1] : location,
        })),
      );
    });
  const [map = "", code = ""] = outputFiles.map((file) => file.text);
  const lines = mapLines(code, map).map((source) =>
    source?.file.endsWith(PROJECT_MODULE) ? projectModule.lines[source.line - 1] : undefined,
  );
  const tables = {
    warrenSourceLocations: encodeLines(lines),
    ...(usesProcess && { warrenEnvironment: environment }),
    ...(hasProperties && { warrenUnicodeProperties: expandPropertyEscapes(toolchain, project.propertyEscapes) }),
  };
  const functions = Object.entries(tables).map(
    ([name, table]) => `function ${name}() { return ${JSON.stringify(table)}; }`,
  );
  return [replaceAsyncHelpers(code).replace(`\n${ENGINE_AWAIT}(`, "\nawait ("), ...functions].join("\n");
}

function createEntry(engine: Engine, features: string[], usesProcess: boolean, headroom: number): string {
  return [
    `import * as engine from "./sandbox/runtime/${engine}.ts";`,
    ...features.map((file) => `import "./sandbox/${file}";`),
    ...[...INTERFACES, "poll"].map((name) => `import * as ${name} from "warren:agent/${name}@${WIT_VERSION}";`),
    usesProcess ? 'import * as environment from "./sandbox/node/environment.ts";' : "const environment = undefined;",
    'import { createPlugin } from "./sandbox/plugin.ts";',
    `import evaluateProject from "${PROJECT_MODULE}";`,
    `const imports = { ${INTERFACES} };`,
    "const evaluation = evaluateProject();",
    engine === "starlingmonkey" ? `${ENGINE_AWAIT}(engine.runEngineJobs());` : "",
    "const runEventLoop = engine.runEventLoop;",
    "export const agent = createPlugin({ imports, poll, evaluateProject, evaluation, runEventLoop, environment });",
    `engine.prepareSnapshot(${headroom});`,
  ].join("\n");
}

function createRuntimeResolver(toolchain: Toolchain, project: ProjectModule): Plugin {
  return {
    name: "warren",
    setup(build) {
      build.onResolve({ filter: /^[@\w]/ }, ({ path: specifier, importer, kind, namespace }) => {
        if (specifier === PROJECT_MODULE) return { path: specifier, namespace: "project" };
        if (/^(warren|wasi):/.test(specifier)) return undefined;
        // The first pass left only imports that may fail at run time.
        if (namespace === "project") return { external: true };
        const alias = POLYFILL_ALIASES[specifier];
        if (alias) return { path: getSdkPath(alias) };
        // The SDK's packages come from the toolchain, whatever the project has installed.
        const isFromSdk = isInside(SDK_SOURCE, importer) && !isBuiltin(specifier);
        return isFromSdk ? build.resolve(specifier, { kind, resolveDir: toolchain.directory }) : undefined;
      });
      build.onLoad({ filter: /./, namespace: "project" }, () => ({
        contents: project.code,
        resolveDir: path.resolve(),
      }));
    },
  };
}

/** Keeps every line at its number. */
function replaceAsyncHelpers(code: string): string {
  let result = code;
  for (const [name, replacement] of Object.entries(ASYNC_HELPERS)) {
    const definition = new RegExp(`^var ${name} = .*?\\n};$`, "ms");
    result = result.replace(definition, (text) => `var ${name} = ${replacement};${text.replace(/[^\n]/g, "")}`);
  }
  return result;
}
