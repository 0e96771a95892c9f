/** The directory that `warren build` installed packages in, and the paths of the SDK. */

import { createRequire } from "node:module";
import path from "node:path";

export type Engine = "quickjs" | "starlingmonkey";

export const SDK_SOURCE = path.resolve(import.meta.dirname, "../src");

export class Toolchain {
  readonly directory: string;

  constructor(directory: string) {
    this.directory = directory;
  }

  load<T>(name: string): T {
    return createRequire(path.join(this.directory, "package.json"))(name);
  }

  get esbuild(): typeof import("esbuild") {
    return this.load("esbuild");
  }
}

export function getSdkPath(file: string): string {
  return path.join(SDK_SOURCE, file);
}

export function isInside(directory: string, file: string): boolean {
  return file.startsWith(directory + path.sep);
}
