import { captureResult, delay } from "./support.js";

export async function orderMicrotasksAndTimers() {
  const order = [];
  const record = (name) => () => order.push(name);
  setTimeout(record("timer"), 0);
  clearTimeout(+setTimeout(record("cleared"), 0));
  Promise.resolve().then(record("a")).then(record("b")).then(record("c")).then(record("d"));
  (async () => Promise.resolve())().then(record("adopted"));
  (async () => order.push(await "awaited"))();
  queueMicrotask(record("microtask"));
  await delay(5);
  return order;
}

export async function combinePromises() {
  class Subclass extends Promise {}
  const derived = Subclass.resolve(1).then((value) => value + 1);
  return [
    await Promise.allSettled([1, Promise.reject("no")]),
    await Promise.any([Promise.reject(1), delay(1, 2)]),
    await Promise.race([delay(50, 1), delay(1, 2)]),
    await captureResult(() => Promise.any([])),
    [derived instanceof Subclass, await derived.finally(() => 9)],
    await Array.fromAsync([1, delay(1, 2)], async (value, index) => value * 10 + index),
    await Array.fromAsync({ length: 1, 0: Promise.resolve("a") }),
  ];
}

export async function finishAsyncGenerators() {
  const order = [];
  async function* inner() {
    try {
      yield 1;
      yield 2;
    } finally {
      await delay(1);
      order.push("inner finished");
    }
  }
  async function* outer() {
    try {
      yield* inner();
    } finally {
      await delay(1);
      order.push("outer finished");
    }
  }
  for await (const value of outer()) if (order.push(value)) break;
  const generator = outer();
  order.push(await Promise.all([generator.next(), generator.next(), generator.next()]));
  const stack = new AsyncDisposableStack();
  stack.defer(async () => order.push(await "disposed"));
  await stack.disposeAsync();
  return order;
}

export async function recurseDeeply() {
  const descend = (depth) => (depth === 0 ? 0 : 1 + descend(depth - 1));
  const descendThroughBuiltin = () => [0].map(descendThroughBuiltin);
  const descendThroughJson = () => JSON.stringify({ toJSON: descendThroughJson });
  const overflows = [() => descend(-1), descendThroughBuiltin, descendThroughJson];
  const errors = await Promise.all(overflows.map(captureResult));
  // StarlingMonkey throws an InternalError, as Firefox does.
  return [descend(1500), errors.join().replaceAll("InternalError", "RangeError")];
}

export function matchUnicodeProperties() {
  const name = ["Script", "Greek"].join("=");
  return [
    "Ünï 12 Ωmega 🐇 𝒜".match(/\p{L}+/gu),
    "a-é_1".replace(/[^\p{L}\p{N}]/gu, "."),
    "aÉ1".replace(/[\P{Ll}]/gu, "."),
    "aéb".replace(/[\p{L}--[a-z]]/gv, "."),
    // biome-ignore lint/complexity/useRegexLiterals: the constructor is under test
    new RegExp("^\\p{Extended_Pictographic}$", "u").test("🐇"),
    [name, /\p{Script=Greek}/u.test("Ω"), /a/ instanceof RegExp],
    ["é".normalize("NFD").length, "ﬁ".normalize("NFKC")],
  ];
}

export function formatForDefaultLocale() {
  const date = new Date(Date.UTC(2027, 0, 8, 0, 5, 9));
  return [
    [1234.5, -0.0004, 1.0005, 999.9996, 1e21, 1e-9, 0, 100, NaN, -Infinity, 1234567n].map((value) =>
      value.toLocaleString("en-US"),
    ),
    date.toLocaleString("en-US", { timeZone: "UTC" }),
    ["b", "A", "a", "é", "f", "_", "10", "9", "E", "a b", "ab"].sort((left, right) => left.localeCompare(right, "en")),
  ];
}
