/** How the imports of a project and of its packages resolve. */

import { existsSync, readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import path from "node:path";
import type { OnResolveArgs, OnResolveResult, Plugin, PluginBuild } from "esbuild";
import sdkManifest from "../package.json" with { type: "json" };
import { NODE_MODULES } from "./features.ts";
import { getSdkPath, isInside, SDK_SOURCE } from "./toolchain.ts";

/** Export conditions besides `browser`. `workerd` is left out, since those builds import Cloudflare's own modules. */
export const CONDITIONS = ["edge-light", "worker", "module"];

/** Marks a call to `build.resolve` that this plugin must leave to esbuild. */
const NESTED = Symbol();

/** The SDK stays outside the project's bundle, so that the two share one copy when the project is evaluated again. */
export function createProjectResolver(): Plugin {
  return {
    name: "warren",
    setup(build) {
      const entries = new Map<string, Promise<string | undefined>>();
      build.onResolve({ filter: /^warren(\/|$)/ }, (request) => {
        const target = Reflect.get(sdkManifest.exports, request.path.replace("warren", "."));
        return target && resolveSdkFile(path.resolve(SDK_SOURCE, "..", target.default ?? target), request);
      });
      build.onResolve({ filter: /^\.\.?\/.*\.ts$/ }, (request) =>
        isInside(SDK_SOURCE, request.importer)
          ? resolveSdkFile(path.resolve(request.resolveDir, request.path), request)
          : undefined,
      );
      build.onResolve({ filter: /^[@\w]/ }, async (request) => {
        if (request.pluginData === NESTED) return undefined;
        const { kind, importer, resolveDir } = request;
        const resolved = await build.resolve(request.path, { kind, importer, resolveDir, pluginData: NESTED });
        // An installed package or a `browser` field takes precedence over a built-in module of the same name.
        if (resolved.errors.length > 0) return isBuiltin(request.path) ? resolveBuiltin(request) : undefined;
        const key = `${kind === "require-call"} ${resolved.path}`;
        if (!entries.has(key)) entries.set(key, findAsyncContextEntry(build, request, resolved.path));
        const entry = await entries.get(key);
        return entry ? { path: entry } : undefined;
      });
      build.onResolve({ filter: /^\//, namespace: "require" }, (request) => ({ path: request.path, external: true }));
      build.onLoad({ filter: /./, namespace: "require" }, (request) => {
        const binding = isInside(getSdkPath("sandbox/node"), request.path) ? "imported" : "* as imported";
        return { contents: `import ${binding} from ${JSON.stringify(request.path)}; module.exports = imported;` };
      });
    },
  };
}

function resolveSdkFile(file: string, request: OnResolveArgs): OnResolveResult {
  // An adapter imports the project's packages, so it belongs to the project's bundle.
  if (isInside(getSdkPath("adapters"), file)) return { path: file };
  // esbuild leaves an external `require` for run time, so a wrapper turns it into an import.
  return request.kind === "require-call"
    ? { path: file, namespace: "require" }
    : { path: file, external: true, sideEffects: false };
}

function resolveBuiltin(request: OnResolveArgs): OnResolveResult | undefined {
  const name = request.path.replace(/^node:/, "");
  if (NODE_MODULES.includes(name)) return resolveSdkFile(getSdkPath(`sandbox/node/${name}.ts`), request);
  // A package may import a module for code that the agent never uses. A static import is an error only if it survives
  // tree shaking, and a dynamic one rejects when it runs.
  const isDeferred = request.importer.includes("/node_modules/") && request.kind !== "require-call";
  return isDeferred ? { path: request.path, external: true, sideEffects: false } : undefined;
}

/**
 * Some packages have a reduced `browser` entry only because browsers lack `AsyncLocalStorage`. Returns the default
 * entry if `node:async_hooks` is the one built-in module that the package's own files then import.
 */
async function findAsyncContextEntry(
  build: PluginBuild,
  request: OnResolveArgs,
  browserEntry: string,
): Promise<string | undefined> {
  const packageDirectory = /.*\/node_modules\/(?:@[^/]+\/)?[^/]+/.exec(browserEntry)?.[0];
  const manifestPath = `${packageDirectory}/package.json`;
  if (!packageDirectory || !existsSync(manifestPath)) return undefined;
  const { name, exports } = JSON.parse(readFileSync(manifestPath, "utf8"));
  const subpathExports = exports?.[request.path.replace(name, ".")] ?? exports;
  if (subpathExports?.browser === undefined) return undefined;

  const specifier = JSON.stringify(request.path);
  const skipOtherPackages: Plugin = {
    name: "skip-other-packages",
    setup: (scan) =>
      scan.onResolve({ filter: /^[@\w]/ }, ({ path }) => (path === request.path ? undefined : { external: true })),
  };
  const scan = await build.esbuild
    .build({
      stdin: {
        contents: request.kind === "require-call" ? `require(${specifier})` : `import ${specifier}`,
        resolveDir: request.resolveDir,
      },
      bundle: true,
      write: false,
      metafile: true,
      platform: "neutral",
      conditions: CONDITIONS,
      plugins: [skipOtherPackages],
      logLevel: "silent",
    })
    // The default entry does not bundle, so the browser's stands.
    .catch(() => undefined);
  const inputs = scan?.metafile.inputs ?? {};
  const builtins = Object.values(inputs).flatMap((input) =>
    input.imports.filter((item) => item.external && isBuiltin(item.path)),
  );
  const entry = inputs["<stdin>"]?.imports[0]?.path;
  const needsOnlyAsyncHooks = builtins.length > 0 && builtins.every((item) => item.path.endsWith("async_hooks"));
  return entry && needsOnlyAsyncHooks ? path.resolve(entry) : undefined;
}
