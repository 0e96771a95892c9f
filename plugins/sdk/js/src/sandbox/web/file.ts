/** Installs `File`. The default export stands in for fetch-blob/file.js. */

import { defineGlobalClasses } from "../runtime/globals.ts";
import Blob from "./blob.ts";

export default class File extends Blob {
  readonly name: string;
  readonly lastModified: number;

  constructor(parts: Iterable<unknown>, name: string, options: { type?: string; lastModified?: number } = {}) {
    super(parts, options);
    this.name = String(name);
    this.lastModified = options.lastModified ?? Date.now();
  }
}

defineGlobalClasses({ File });
