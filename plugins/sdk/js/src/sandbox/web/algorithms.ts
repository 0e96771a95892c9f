/** The algorithm parameter of `crypto.subtle`. */

export function getAlgorithmName(algorithm: AlgorithmIdentifier): string {
  return (typeof algorithm === "string" ? algorithm : algorithm.name).toUpperCase();
}

export function requireHmac(algorithm: AlgorithmIdentifier): void {
  const name = getAlgorithmName(algorithm);
  if (name === "HMAC") return;
  throw new DOMException(`crypto.subtle has only digests and HMAC in the sandbox, not ${name}`, "NotSupportedError");
}
