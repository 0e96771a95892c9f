/** The package `util`, with the additions of Node.js that libraries use most. */

import "./process.ts";
import "./globals.ts";
import { circularDeepEqual } from "fast-equals";
import util from "util/";

// biome-ignore lint/suspicious/noControlCharactersInRegex: these start and end an escape sequence
const ESCAPE_SEQUENCE = /(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]|\x1b\].*?(?:\x07|\x1b\\)/g;

export const { callbackify, debuglog, deprecate, format, inherits, inspect, promisify, types } = util;
export const { TextDecoder, TextEncoder } = globalThis;
export const isDeepStrictEqual: (left: unknown, right: unknown) => boolean = circularDeepEqual;
export const stripVTControlCharacters = (text: string): string => text.replace(ESCAPE_SEQUENCE, "");

Object.assign(inspect, { custom: Symbol.for("nodejs.util.inspect.custom") });
Object.assign(setTimeout, {
  [promisify.custom]: (delay: number, value: unknown) => new Promise((resolve) => setTimeout(resolve, delay, value)),
});

export default Object.assign(util, { TextDecoder, TextEncoder, isDeepStrictEqual, stripVTControlCharacters });
