/** Installs an `AsyncDisposableStack` that uses the plugin's promises. `runtime/globals.ts` removed the engine's. */

import "core-js/modules/es.async-disposable-stack.constructor.js";
