/** Which optional parts of the platform a bundle needs. */

import type { Engine } from "./toolchain.ts";

/** Each is a file under src/sandbox/node. */
export const NODE_MODULES = [
  "async_hooks",
  "buffer",
  "crypto",
  "events",
  "path",
  "process",
  "stream",
  "stream/promises",
  "stream/web",
  "string_decoder",
  "timers/promises",
  "url",
  "util",
];

interface Feature {
  /** Under src/sandbox. */
  file: string;
  /** The feature is bundled if an identifier or a string of the bundle matches. */
  names: RegExp;
  engine?: Engine;
}

/** In the order of installation: core-js looks for the other globals as it loads. */
const FEATURES: Feature[] = [
  { file: "web/normalize.ts", names: /^(normalize|localeCompare)$/, engine: "starlingmonkey" },
  { file: "web/events.ts", names: /^(Event|CustomEvent|EventTarget)$/ },
  { file: "web/abort.ts", names: /^Abort(Controller|Signal)$/ },
  {
    file: "web/streams.ts",
    names: /^((Readable|Writable|Transform|TextEncoder|TextDecoder)Stream\w*|(Count|ByteLength)QueuingStrategy)$/,
  },
  { file: "web/compression.ts", names: /^(Compression|Decompression)Stream$/ },
  { file: "web/file.ts", names: /^(Blob|File)$/ },
  { file: "web/url.ts", names: /^URL(SearchParams)?$/ },
  { file: "web/form-data.ts", names: /^FormData$/ },
  { file: "web/fetch.ts", names: /^(fetch|Headers|Request|Response)$/ },
  { file: "web/structured-clone.ts", names: /^structuredClone$/ },
  { file: "web/subtle-crypto.ts", names: /^(subtle|CryptoKey)$/, engine: "quickjs" },
  { file: "web/disposable-stack.ts", names: /^AsyncDisposableStack$/ },
  { file: "node/globals.ts", names: /^(global|setImmediate|clearImmediate)$/ },
  { file: "node/process.ts", names: /^process$/ },
  // The official SDK's executors expect a Buffer in a file part.
  { file: "node/buffer.ts", names: /^(Buffer|fromExecutor)$/ },
  { file: "node/async-local-storage-global.ts", names: /^AsyncLocalStorage$/ },
];

export function selectFeatures(names: Set<string>, engine: Engine): string[] {
  const referenced = [...names];
  return FEATURES.filter((feature) => (feature.engine ?? engine) === engine)
    .filter((feature) => referenced.some((name) => feature.names.test(name)))
    .map((feature) => feature.file);
}
