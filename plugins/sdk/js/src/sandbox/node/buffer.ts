import buffer from "buffer/";
import { defineGlobals } from "../runtime/globals.ts";

export const { Buffer, kMaxLength } = buffer;
export const { atob, btoa } = globalThis;
export const constants = { MAX_LENGTH: kMaxLength };

// The package predates base64url, but its base64 decoder accepts that alphabet.
const isBase64Url = (encoding: unknown): boolean => typeof encoding === "string" && /^base64url$/i.test(encoding);

function acceptBase64Url(owner: object, name: string, firstEncodingIndex: number): void {
  const method = Reflect.get(owner, name);
  Reflect.set(owner, name, function (this: unknown, ...parameters: unknown[]) {
    const mapped = parameters.map((value, index) =>
      index >= firstEncodingIndex && isBase64Url(value) ? "base64" : value,
    );
    return method.apply(this, mapped);
  });
}

acceptBase64Url(Buffer, "from", 1);
acceptBase64Url(Buffer, "byteLength", 1);
acceptBase64Url(Buffer, "isEncoding", 0);
acceptBase64Url(Buffer.prototype, "write", 1);

const decode = Buffer.prototype.toString;
Buffer.prototype.toString = function (this: Buffer, encoding?: BufferEncoding, start?: number, end?: number): string {
  if (!isBase64Url(encoding)) return decode.call(this, encoding, start, end);
  return this.subarray(start, end).toBase64({ alphabet: "base64url", omitPadding: true });
};

defineGlobals({ Buffer });

export default { Buffer, atob, btoa, constants, kMaxLength };
