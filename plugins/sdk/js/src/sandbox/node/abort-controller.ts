/** Stands in for the package abort-controller, which readable-stream requires. */

import "../web/abort.ts";

export const { AbortController, AbortSignal } = globalThis;
