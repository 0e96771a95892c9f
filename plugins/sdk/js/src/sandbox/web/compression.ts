/** Installs `CompressionStream` and `DecompressionStream`. */

import { Deflate, Gunzip, Gzip, Inflate, Unzlib, Zlib } from "fflate";
import { defineGlobalClasses } from "../runtime/globals.ts";
import { requireBytes } from "./buffer-source.ts";
import "./streams.ts";

type Codec = new (onData: (chunk: Uint8Array) => void) => { push(chunk: Uint8Array, isFinal?: boolean): void };

const CODECS = new Map<string, [compressor: Codec, decompressor: Codec]>([
  ["gzip", [Gzip, Gunzip]],
  ["deflate", [Zlib, Unzlib]],
  ["deflate-raw", [Deflate, Inflate]],
]);

function createTransformer(format: string, direction: 0 | 1): Transformer {
  const CodecClass = CODECS.get(format)?.[direction];
  if (!CodecClass) throw new TypeError(`format must be one of ${[...CODECS.keys()].join(", ")}, not ${format}`);
  let codec: InstanceType<Codec>;
  return {
    start(controller) {
      codec = new CodecClass((chunk) => chunk.length > 0 && controller.enqueue(chunk));
    },
    transform: (chunk) => codec.push(requireBytes(chunk, "a chunk")),
    flush: () => codec.push(new Uint8Array(), true),
  };
}

defineGlobalClasses({
  CompressionStream: class extends TransformStream {
    constructor(format: string) {
      super(createTransformer(format, 0));
    }
  },
  DecompressionStream: class extends TransformStream {
    constructor(format: string) {
      super(createTransformer(format, 1));
    }
  },
});
