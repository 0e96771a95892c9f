/** Installs `crypto.subtle` on QuickJS, with digests and HMAC. */

import { hmac } from "@noble/hashes/hmac.js";
import { defineGlobalClasses } from "../runtime/globals.ts";
import { getAlgorithmName, requireHmac } from "./algorithms.ts";
import { requireBytes } from "./buffer-source.ts";
import { getHash, isEqualInConstantTime } from "./hashes.ts";

type HmacParameters = { name: string; hash: AlgorithmIdentifier; length?: number };

const secrets = new WeakMap<CryptoKey, Uint8Array>();

class CryptoKey {
  readonly type = "secret";
  readonly algorithm: { name: string; hash: { name: string }; length: number };
  readonly extractable: boolean;
  readonly usages: string[];

  constructor(secret: Uint8Array, { hash }: HmacParameters, extractable: boolean, usages: string[]) {
    getHash(getAlgorithmName(hash));
    if (secret.length === 0) throw new DOMException("an HMAC key cannot be empty", "DataError");
    this.algorithm = { name: "HMAC", hash: { name: getAlgorithmName(hash) }, length: secret.length * 8 };
    this.extractable = extractable;
    this.usages = [...usages];
    secrets.set(this, secret.slice());
  }
}

function computeHmac(algorithm: AlgorithmIdentifier, key: CryptoKey, usage: string, data: BufferSource): Uint8Array {
  requireHmac(algorithm);
  if (!key.usages.includes(usage)) throw new DOMException(`the key's usages lack ${usage}`, "InvalidAccessError");
  return hmac(getHash(key.algorithm.hash.name), requireBytes(secrets.get(key), "key"), requireBytes(data, "data"));
}

function checkFormat(format: string): void {
  if (format !== "raw" && format !== "jwk")
    throw new DOMException(`format must be raw or jwk, not ${format}`, "NotSupportedError");
}

class SubtleCrypto {
  async digest(algorithm: AlgorithmIdentifier, data: BufferSource): Promise<ArrayBuffer> {
    return getHash(getAlgorithmName(algorithm))(requireBytes(data, "data")).slice().buffer;
  }

  async generateKey(algorithm: HmacParameters, extractable: boolean, usages: string[]): Promise<CryptoKey> {
    requireHmac(algorithm);
    const byteLength = algorithm.length ? algorithm.length / 8 : getHash(getAlgorithmName(algorithm.hash)).blockLen;
    return new CryptoKey(crypto.getRandomValues(new Uint8Array(byteLength)), algorithm, extractable, usages);
  }

  async importKey(
    format: string,
    key: JsonWebKey,
    algorithm: HmacParameters,
    extractable: boolean,
    usages: string[],
  ): Promise<CryptoKey> {
    requireHmac(algorithm);
    checkFormat(format);
    const secret =
      format === "raw" ? requireBytes(key, "keyData") : Uint8Array.fromBase64(key.k ?? "", { alphabet: "base64url" });
    return new CryptoKey(secret, algorithm, extractable, usages);
  }

  async exportKey(format: string, key: CryptoKey): Promise<ArrayBuffer | JsonWebKey> {
    checkFormat(format);
    if (!key.extractable) throw new DOMException("the key is not extractable", "InvalidAccessError");
    const secret = requireBytes(secrets.get(key), "key").slice();
    if (format === "raw") return secret.buffer;
    const k = secret.toBase64({ alphabet: "base64url", omitPadding: true });
    return { kty: "oct", k, alg: key.algorithm.hash.name.replace("SHA-", "HS"), key_ops: key.usages, ext: true };
  }

  async sign(algorithm: AlgorithmIdentifier, key: CryptoKey, data: BufferSource): Promise<ArrayBuffer> {
    return computeHmac(algorithm, key, "sign", data).slice().buffer;
  }

  async verify(
    algorithm: AlgorithmIdentifier,
    key: CryptoKey,
    signature: BufferSource,
    data: BufferSource,
  ): Promise<boolean> {
    return isEqualInConstantTime(computeHmac(algorithm, key, "verify", data), requireBytes(signature, "signature"));
  }
}

if (!crypto.subtle) {
  defineGlobalClasses({ CryptoKey, SubtleCrypto });
  Object.assign(crypto, { subtle: new SubtleCrypto() });
}
