/** Installs `AsyncLocalStorage` as a global, which is where libraries look for it on some edge runtimes. */

import { defineGlobals } from "../runtime/globals.ts";
import { AsyncLocalStorage } from "./async_hooks.ts";

defineGlobals({ AsyncLocalStorage });
