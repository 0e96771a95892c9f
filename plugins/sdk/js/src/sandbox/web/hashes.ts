/** The hash functions of Web Crypto and `node:crypto`. */

import { md5, sha1 } from "@noble/hashes/legacy.js";
import { sha224, sha256, sha384, sha512 } from "@noble/hashes/sha2.js";
import type { CHash } from "@noble/hashes/utils.js";

export const HASHES: Record<string, CHash> = { md5, sha1, sha224, sha256, sha384, sha512 };

export function getHash(algorithm: string): CHash {
  const name = String(algorithm).toLowerCase().replace("-", "");
  if (Object.hasOwn(HASHES, name)) return HASHES[name] as CHash;
  const message = `the hash ${algorithm} is not supported; these are: ${Object.keys(HASHES).join(", ")}`;
  throw new DOMException(message, "NotSupportedError");
}

export function isEqualInConstantTime(left: Uint8Array, right: Uint8Array): boolean {
  return (
    left.length === right.length && left.reduce((bits, byte, index) => bits | (byte ^ (right[index] ?? 0)), 0) === 0
  );
}
