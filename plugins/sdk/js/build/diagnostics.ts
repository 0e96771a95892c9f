/** Build errors, in terms of the sandbox. */

import { isBuiltin } from "node:module";
import type { PartialMessage } from "esbuild";
import { NODE_MODULES } from "./features.ts";

/** Has the shape of esbuild's own failures. */
export class BuildError extends Error {
  readonly errors: PartialMessage[];

  constructor(errors: PartialMessage[]) {
    super("the build failed");
    this.errors = errors;
  }
}

export function describeImporter(file: string): string {
  const name = /.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(file)?.[1];
  return name ? `The package ${name}` : file;
}

export function describeUnsupportedModule(specifier: string, importer: string): string {
  return (
    `${describeImporter(importer)} imports it, but "${specifier}" is part of Node.js, and the sandbox has only these ` +
    `of its modules: ${NODE_MODULES.join(", ")}. Use a package or entry point made for edge runtimes.`
  );
}

/** Replaces esbuild's advice where the cause is the sandbox. */
export function explainError(message: PartialMessage): PartialMessage {
  const { text = "", location } = message;
  const importer = location?.file ?? "";
  const specifier = /^Could not resolve "(.*)"/.exec(text)?.[1] ?? "";
  const withNote = (note: string): PartialMessage => ({ ...message, notes: [{ text: note }] });
  if (isBuiltin(specifier)) return withNote(describeUnsupportedModule(specifier, importer));
  if (/"\.node" files|\.node"/.test(text)) {
    return withNote(
      `${describeImporter(importer)} imports it. This is a native addon: machine code, which cannot run in ` +
        "WebAssembly. Use a pure JavaScript package.",
    );
  }
  const [, module, name] = /^No matching export in ".*sandbox\/node\/(.*)\.ts" for import "(.*)"/.exec(text) ?? [];
  if (module) {
    const note = `${describeImporter(importer)} imports it. Use a package or entry point made for edge runtimes.`;
    return { ...withNote(note), text: `The sandbox's "node:${module}" has no "${name}"` };
  }
  return message;
}
