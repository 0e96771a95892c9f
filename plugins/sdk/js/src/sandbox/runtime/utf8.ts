/** `TextEncoder` and `TextDecoder` for QuickJS. The engine's URI and base64 functions do the work, in native code. */

type Base64Array = Uint8Array & { toBase64(): string };
const { fromBase64 } = Uint8Array as unknown as { fromBase64(text: string): Uint8Array };

const COMPLETE_SEQUENCE =
  "[\\xc2-\\xdf][\\x80-\\xbf]|(?:\\xe0[\\xa0-\\xbf]|\\xed[\\x80-\\x9f]|[\\xe1-\\xec\\xee\\xef][\\x80-\\xbf])[\\x80-\\xbf]|" +
  "(?:\\xf0[\\x90-\\xbf]|\\xf4[\\x80-\\x8f]|[\\xf1-\\xf3][\\x80-\\xbf])[\\x80-\\xbf]{2}";
const TRUNCATED_SEQUENCE =
  "(?:\\xf0[\\x90-\\xbf]|\\xf4[\\x80-\\x8f]|[\\xf1-\\xf3][\\x80-\\xbf])[\\x80-\\xbf]?|" +
  "\\xe0[\\xa0-\\xbf]|\\xed[\\x80-\\x9f]|[\\xe1-\\xec\\xee\\xef][\\x80-\\xbf]|[\\xc2-\\xf4]";
const SEQUENCE = new RegExp(`(${COMPLETE_SEQUENCE})|${TRUNCATED_SEQUENCE}|[\\x80-\\xff]`, "g");
const INCOMPLETE_SUFFIX = new RegExp(`(?:${TRUNCATED_SEQUENCE})$`);

export class Utf8Encoder {
  readonly encoding = "utf-8";

  encode(text = ""): Uint8Array {
    return fromBase64(btoa(unescape(encodeURIComponent(String(text).toWellFormed()))));
  }

  encodeInto(text: string, target: Uint8Array): { read: number; written: number } {
    const bytes = this.encode(text);
    let written = Math.min(bytes.length, target.length);
    // A continuation byte means that the character before it does not fit.
    while (((bytes[written] ?? 0) & 0xc0) === 0x80) written--;
    target.set(bytes.subarray(0, written));
    const decoder = new Utf8Decoder("utf-8", { ignoreBOM: true });
    return {
      read: written === bytes.length ? text.length : decoder.decode(bytes.subarray(0, written)).length,
      written,
    };
  }
}

export class Utf8Decoder {
  readonly encoding = "utf-8";
  readonly fatal: boolean;
  readonly ignoreBOM: boolean;
  /** The start of a character that the next call will finish, one byte a letter. */
  #pendingBytes = "";
  #isAtStart = true;

  constructor(label = "utf-8", { fatal = false, ignoreBOM = false } = {}) {
    if (!/^\s*utf-?8\s*$/i.test(label))
      throw new RangeError(`QuickJS decodes only UTF-8, not ${label}; use the engine starlingmonkey`);
    this.fatal = fatal;
    this.ignoreBOM = ignoreBOM;
  }

  decode(input: ArrayBuffer | ArrayBufferView = new Uint8Array(), { stream = false } = {}): string {
    const bytes = ArrayBuffer.isView(input)
      ? new Uint8Array(input.buffer, input.byteOffset, input.byteLength)
      : new Uint8Array(input);
    if (!ArrayBuffer.isView(input) && !(input instanceof ArrayBuffer))
      throw new TypeError(`cannot decode a ${typeof input}`);
    const binary = this.#pendingBytes + atob((bytes as Base64Array).toBase64());
    this.#pendingBytes = (stream && INCOMPLETE_SUFFIX.exec(binary.slice(-3))?.[0]) || "";
    const text = this.#toText(binary.slice(0, binary.length - this.#pendingBytes.length));
    const hasByteOrderMark = this.#isAtStart && !this.ignoreBOM && text.startsWith("\ufeff");
    this.#isAtStart = !stream || (this.#isAtStart && text === "");
    return hasByteOrderMark ? text.slice(1) : text;
  }

  #toText(binary: string): string {
    try {
      return decodeURIComponent(escape(binary));
    } catch {
      if (this.fatal) throw new TypeError("the bytes are not UTF-8");
      return binary.replace(SEQUENCE, (_, whole) => (whole ? decodeURIComponent(escape(whole)) : "\ufffd"));
    }
  }
}
