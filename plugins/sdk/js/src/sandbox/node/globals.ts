/** Installs the small globals of Node.js. */

import { defineGlobals } from "../runtime/globals.ts";

defineGlobals({
  global: globalThis,
  setImmediate: (callback: () => void, ...parameters: []) => setTimeout(callback, 0, ...parameters),
  clearImmediate: clearTimeout,
});
