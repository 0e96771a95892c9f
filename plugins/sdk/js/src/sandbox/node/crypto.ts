/** Hashes, HMAC, key derivation and random values. */

import { hmac } from "@noble/hashes/hmac.js";
import { pbkdf2 as deriveKey } from "@noble/hashes/pbkdf2.js";
import { randomBytes as getHostRandomBytes } from "../../services/system.ts";
import { requireBytes } from "../web/buffer-source.ts";
import { getHash, HASHES, isEqualInConstantTime } from "../web/hashes.ts";
import "../web/subtle-crypto.ts";
import { Buffer } from "./buffer.ts";

type Data = string | ArrayBufferView;
type Callback<T> = (error: Error | null, result?: T) => void;

interface HashState {
  update(bytes: Uint8Array): unknown;
  digest(): Uint8Array;
  clone(): HashState;
}

const RANDOM_INT_BYTES = 6;

function encodeData(data: Data, encoding?: BufferEncoding): Uint8Array {
  if (typeof data !== "string") return requireBytes(data, "data");
  return encoding ? requireBytes(Buffer.from(data, encoding), "data") : new TextEncoder().encode(data);
}

/** Returns `result`, or passes it to `callback` later, as Node.js does. */
function deliverResult<T>(result: T, callback: Callback<T> | undefined): T | undefined {
  if (!callback) return result;
  queueMicrotask(() => callback(null, result));
}

export class Hash {
  readonly #state: HashState;

  constructor(state: HashState) {
    this.#state = state;
  }

  update(data: Data, encoding?: BufferEncoding): this {
    this.#state.update(encodeData(data, encoding));
    return this;
  }

  digest(encoding?: BufferEncoding | "buffer"): Buffer | string {
    const digest = Buffer.from(this.#state.digest());
    return encoding && encoding !== "buffer" ? digest.toString(encoding) : digest;
  }

  copy(): Hash {
    return new Hash(this.#state.clone());
  }
}

export const webcrypto = globalThis.crypto;
export const { subtle } = webcrypto;
export const getRandomValues = webcrypto.getRandomValues.bind(webcrypto);
export const randomUUID = (): string => webcrypto.randomUUID();
export const getHashes = (): string[] => Object.keys(HASHES);
export const createHash = (algorithm: string): Hash => new Hash(getHash(algorithm).create());
export const createHmac = (algorithm: string, key: Data): Hash =>
  new Hash(hmac.create(getHash(algorithm), encodeData(key)));

export function hash(algorithm: string, data: Data, encoding: BufferEncoding | "buffer" = "hex"): Buffer | string {
  return createHash(algorithm).update(data).digest(encoding);
}

export function randomBytes(size: number, callback?: Callback<Buffer>): Buffer | undefined {
  return deliverResult(Buffer.from(getHostRandomBytes(size).buffer), callback);
}

export function randomFillSync<T extends ArrayBufferView>(target: T, offset = 0, size?: number): T {
  const elementSize: number = Reflect.get(Object(target), "BYTES_PER_ELEMENT") ?? 1;
  const bytes = requireBytes(target, "buffer").subarray(offset * elementSize);
  bytes.set(getHostRandomBytes(size === undefined ? bytes.length : size * elementSize));
  return target;
}

export function randomInt(...parameters: (number | Callback<number>)[]): number | undefined {
  const bounds = parameters.filter((parameter) => typeof parameter === "number");
  const [min = 0, max = 0] = bounds.length > 1 ? bounds : [0, ...bounds];
  const [range, limit] = [max - min, 2 ** (8 * RANDOM_INT_BYTES)];
  if (!Number.isSafeInteger(min) || !Number.isSafeInteger(max) || range <= 0 || range >= limit) {
    throw new RangeError(`min and max must be integers less than 2^48 apart, with min < max, not ${min} and ${max}`);
  }
  for (;;) {
    const value = getHostRandomBytes(RANDOM_INT_BYTES).reduce((sum, byte) => sum * 256 + byte, 0);
    // Rejection sampling avoids modulo bias.
    if (value >= limit - (limit % range)) continue;
    return deliverResult(
      min + (value % range),
      parameters.find((parameter) => typeof parameter === "function"),
    );
  }
}

export function timingSafeEqual(left: ArrayBufferView, right: ArrayBufferView): boolean {
  if (left.byteLength !== right.byteLength) throw new RangeError("Input buffers must have the same byte length");
  return isEqualInConstantTime(requireBytes(left, "a"), requireBytes(right, "b"));
}

export function pbkdf2Sync(password: Data, salt: Data, iterations: number, keyLength: number, digest: string): Buffer {
  return Buffer.from(
    deriveKey(getHash(digest), encodeData(password), encodeData(salt), { c: iterations, dkLen: keyLength }),
  );
}

export function pbkdf2(
  password: Data,
  salt: Data,
  iterations: number,
  keyLength: number,
  digest: string,
  callback: Callback<Buffer>,
): void {
  deliverResult(pbkdf2Sync(password, salt, iterations, keyLength, digest), callback);
}

export default {
  Hash,
  createHash,
  createHmac,
  getHashes,
  getRandomValues,
  hash,
  pbkdf2,
  pbkdf2Sync,
  randomBytes,
  randomFillSync,
  randomInt,
  randomUUID,
  subtle,
  timingSafeEqual,
  webcrypto,
};
