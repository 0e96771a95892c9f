/** The package's entry under Node.js: the SDK, and a `fetch` that reaches the `TestHost` during a turn. */

import { fetchThroughHost } from "./fetch.ts";
import { hasHostImports } from "./host.ts";

export * from "./index.ts";

// Replaced on import, because libraries keep the `fetch` that they find when a client is created.
const nodeFetch = globalThis.fetch;
globalThis.fetch = (input, init) => (hasHostImports() ? fetchThroughHost : nodeFetch)(input, init);
