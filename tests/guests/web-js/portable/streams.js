import { captureResult, delay, encode } from "./support.js";

export async function pipeThroughTransforms() {
  const bytes = encode("añ🐇b");
  const upperCase = new TransformStream({
    transform: async (text, controller) => controller.enqueue(await delay(1, text.toUpperCase())),
    flush: (controller) => controller.enqueue("!"),
  });
  const source = ReadableStream.from([...bytes].map((byte) => Uint8Array.of(byte)));
  const [left, right] = source.pipeThrough(new TextDecoderStream()).pipeThrough(upperCase).tee();
  return [
    await Array.fromAsync(left),
    await new Response(right.pipeThrough(new TextEncoderStream())).text(),
    left.locked,
  ];
}

export async function applyBackpressure() {
  let pullCount = 0;
  const source = new ReadableStream({ pull: (controller) => controller.enqueue(++pullCount) }, { highWaterMark: 2 });
  const reader = source.pipeThrough(new TransformStream()).getReader();
  await delay(5);
  const counts = [pullCount];
  await reader.read();
  await delay(5);
  const writer = new WritableStream(
    { write: () => delay(1) },
    new CountQueuingStrategy({ highWaterMark: 2 }),
  ).getWriter();
  const written = [writer.write(1), writer.write(2), writer.write(3)];
  counts.push(pullCount, writer.desiredSize);
  await Promise.all([writer.ready, ...written]);
  return [...counts, writer.desiredSize];
}

export async function propagateCancelAndError() {
  const events = [];
  const createSource = () =>
    new ReadableStream({
      pull: (controller) => controller.enqueue(1),
      cancel: (reason) => events.push(`canceled ${reason}`),
    });
  for await (const _chunk of createSource().pipeThrough(new TransformStream())) break;
  await delay(5);
  const failing = new TransformStream({ transform: () => Promise.reject("bad") });
  events.push(await captureResult(() => Array.fromAsync(createSource().pipeThrough(failing))));
  await delay(5);
  const controller = new AbortController();
  const sink = new WritableStream({
    write: () => controller.abort("stop"),
    abort: (reason) => events.push(`aborted ${reason}`),
  });
  events.push(await captureResult(() => createSource().pipeTo(sink, { signal: controller.signal })));
  const errored = new ReadableStream({ start: (source) => source.error("broken") });
  events.push(await captureResult(() => errored.pipeTo(new WritableStream())));
  return events;
}

export async function readIntoOwnBuffer() {
  const reader = new Blob(["abcde"]).stream().getReader({ mode: "byob" });
  const results = [];
  for (let index = 0; index < 3; index++) results.push(await reader.read(new Uint8Array(3)));
  return results.map(({ value, done }) => [new TextDecoder().decode(value), done]);
}

export async function compress() {
  const roundTrip = (format) =>
    new Blob(["é".repeat(1000)])
      .stream()
      .pipeThrough(new CompressionStream(format))
      .pipeThrough(new DecompressionStream(format));
  return await Promise.all(["gzip", "deflate", "deflate-raw"].map((format) => new Response(roundTrip(format)).text()));
}
