import { AsyncLocalStorage } from "node:async_hooks";
import { createHash, createHmac, pbkdf2Sync, randomBytes, randomInt, timingSafeEqual } from "node:crypto";
import EventEmitter, { on, once } from "node:events";
import path from "node:path";
import { Readable, Transform, Writable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { StringDecoder } from "node:string_decoder";
import { setTimeout as sleep } from "node:timers/promises";
import { format, inspect, isDeepStrictEqual, promisify, stripVTControlCharacters, types } from "node:util";
import { captureResult } from "./support.js";

export async function propagateAsyncContext(server) {
  const storage = new AsyncLocalStorage();
  async function* generate() {
    await sleep(1);
    yield storage.getStore();
  }
  const observe = async () => {
    await fetch(`${server}/barrier?name=context&count=2`);
    const inTransform = new TransformStream({
      transform: (_chunk, controller) => controller.enqueue(storage.getStore()),
    });
    return [
      storage.getStore(),
      await new Promise((resolve) => setTimeout(() => resolve(storage.getStore()), 1)),
      await sleep(1).then(() => storage.getStore()),
      await Array.fromAsync(generate()),
      await Array.fromAsync(ReadableStream.from([0]).pipeThrough(inTransform)),
      storage.exit(() => storage.getStore()),
    ];
  };
  const snapshot = storage.run("kept", () => AsyncLocalStorage.snapshot());
  return [
    await Promise.all(["a", "b"].map((store) => storage.run(store, observe))),
    storage.getStore(),
    snapshot(() => storage.getStore()),
  ];
}

export function convertBuffers() {
  const buffer = Buffer.concat([Buffer.from("é?>"), Buffer.from("_-8", "base64url")]);
  const decoder = new StringDecoder();
  return [
    ["hex", "base64", "base64url", "latin1"].map((encoding) => buffer.toString(encoding)),
    buffer.readUInt16BE(0),
    [decoder.write(buffer.subarray(0, 1)), decoder.write(buffer.subarray(1, 2))],
  ];
}

export function hashWithNodeCrypto() {
  return [
    ["md5", "sha1", "sha256", "sha512"].map((name) => createHash(name).update("a").update("62", "hex").digest("hex")),
    createHmac("sha256", "key").update("é").digest("base64url"),
    pbkdf2Sync("password", "salt", 3, 16, "sha256").toString("hex"),
    [randomBytes(5).length, randomInt(7, 8), timingSafeEqual(Buffer.from("a"), Buffer.from("b"))],
  ];
}

export async function emitEvents() {
  const emitter = new EventEmitter();
  setImmediate(() => [1, 2].map((value) => emitter.emit("value", value)));
  const [first, values] = [once(emitter, "value"), []];
  for await (const [value] of on(emitter, "value")) if (values.push(value) === 2) break;
  const aborted = await captureResult(() => once(emitter, "never", { signal: AbortSignal.timeout(1) }));
  return [await first, values, emitter.listenerCount("value"), aborted];
}

export async function pipeNodeStreams() {
  const chunks = [];
  await pipeline(
    Readable.fromWeb(new Blob(["abc"]).stream()),
    new Transform({ transform: (chunk, _encoding, done) => done(null, String(chunk).toUpperCase()) }),
    new Writable({ write: (chunk, _encoding, done) => done(void chunks.push(String(chunk))) }),
  );
  return [chunks, await Array.fromAsync(Readable.toWeb(Readable.from([1, 2])))];
}

export async function useUtilities() {
  return [
    format("%s is %d %j", "a", 1, { b: 2 }),
    inspect({ a: [1, "b"] }),
    await promisify((value, done) => process.nextTick(done, null, value))(3),
    [
      isDeepStrictEqual({ a: [1] }, { a: [1] }),
      isDeepStrictEqual([1], ["1"]),
      types.isPromise(sleep(0)),
      types.isDate(new Date()),
    ],
    stripVTControlCharacters("\x1b[31mred\x1b[0m"),
    [
      path.join("a", "..", "b//c.txt"),
      path.parse("/a/b.tar.gz"),
      path.relative("/a/b", "/a/c"),
      path.resolve("/a", "b"),
    ],
  ];
}
