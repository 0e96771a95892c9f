/** Makes a component of the bundle: a snapshot of an engine that has evaluated it. */

import { cp, mkdir, rm, writeFile } from "node:fs/promises";
import path from "node:path";
import { pathToFileURL } from "node:url";
import { setStackLimit } from "./stack-limit.ts";
import type { Engine, Toolchain } from "./toolchain.ts";

type Componentize = (...parameters: unknown[]) => Promise<{ component: Buffer }>;

const WASI_VERSION = "0.2.12";

/** Both engines bind only what the world names, so this one adds the WASI function behind `process.env`. */
const WIT_FILES = {
  "world.wit": `package warren:javascript;
    world javascript { include warren:agent/plugin@1.1.0; import wasi:cli/environment@${WASI_VERSION}; }`,
  "deps/cli/environment.wit": `package wasi:cli@${WASI_VERSION};
    interface environment { get-environment: func() -> list<tuple<string, string>>; }`,
};

/** componentize-js 0.23.0 uses, but does not define, the class of a resource that has no methods. */
const POLLABLE_CLASS = `
class import_poll_1_1_0$Pollable {
  [symbolDispose]() {
    finalizationRegistry_import$poll_1_1_0$pollable.unregister(this);
    $resource_import$poll_1_1_0$drop$pollable(this[symbolRscHandle]);
    this[symbolRscHandle] = undefined;
  }
}`;

export async function writeWorld(contractDirectory: string, witPath: string): Promise<void> {
  await rm(witPath, { recursive: true, force: true });
  await mkdir(path.join(witPath, "deps/cli"), { recursive: true });
  await cp(contractDirectory, path.join(witPath, "deps/warren"), { recursive: true });
  for (const [name, text] of Object.entries(WIT_FILES)) await writeFile(path.join(witPath, name), text);
}

export async function componentize(
  toolchain: Toolchain,
  engine: Engine,
  witPath: string,
  jsPath: string,
  jsSource: string,
): Promise<Uint8Array> {
  if (engine === "quickjs") {
    const tool = toolchain.load<{ componentize: Componentize }>("componentize-qjs");
    const { component } = await tool.componentize({ witPath, jsSource, jsPath, sync: true });
    setStackLimit(component);
    return component;
  }
  const load = (file: string) =>
    import(pathToFileURL(path.join(toolchain.directory, "node_modules/@bytecodealliance", file)).href);
  // The toolchain reads the WIT from within WebAssembly, and by itself grants that no directory.
  (await load("preview2-shim/dist/nodejs/filesystem.js"))._setPreopens({ "/wit": witPath });
  const { splicer } = await load("componentize-js/lib/spidermonkey-embedding-splicer.js");
  const { spliceBindings } = splicer;
  splicer.spliceBindings = (...parameters: unknown[]) => {
    const spliced = spliceBindings(...parameters);
    return { ...spliced, jsBindings: spliced.jsBindings + POLLABLE_CLASS };
  };
  const tool: { componentize: Componentize } = await load("componentize-js/src/componentize.js");
  // Given the source as text, it works in a directory of its own; it would split the project's path at spaces.
  const options = { sourceName: "bundle.js", witPath: "/wit", disableFeatures: ["fetch-event"] };
  return (await tool.componentize(jsSource, options)).component;
}

/** An engine's report, reduced to the error that src/sandbox/plugin.ts threw, if it has one. */
export function extractProjectError(report: string): string {
  const encoded = /PROJECT_ERROR\((.*?)\)PROJECT_ERROR/.exec(report)?.[1];
  return encoded === undefined ? report : decodeURIComponent(encoded);
}
