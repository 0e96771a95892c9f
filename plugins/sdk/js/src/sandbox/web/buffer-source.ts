/** A view of the bytes of an `ArrayBuffer` or of another view; undefined for any other value. */
export function toBytes(value: unknown): Uint8Array | undefined {
  if (ArrayBuffer.isView(value)) return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
  return value instanceof ArrayBuffer ? new Uint8Array(value) : undefined;
}

export function requireBytes(value: unknown, name: string): Uint8Array {
  const bytes = toBytes(value);
  if (!bytes) throw new TypeError(`${name} must be an ArrayBuffer or a view of one, not ${typeof value}`);
  return bytes;
}
