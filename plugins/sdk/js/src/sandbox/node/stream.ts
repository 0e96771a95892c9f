/** The package `readable-stream`, which leaves out the conversions to and from web streams. */

import Stream from "readable-stream";
import "../web/streams.ts";

export const {
  Duplex,
  PassThrough,
  Readable,
  Transform,
  Writable,
  addAbortSignal,
  compose,
  finished,
  isErrored,
  isReadable,
  pipeline,
  promises,
} = Stream;

Object.assign(Readable, {
  fromWeb: (stream: AsyncIterable<unknown>, options?: object) =>
    Readable.from(stream, { objectMode: false, ...options }),
  toWeb: (stream: AsyncIterable<unknown>) => Reflect.get(ReadableStream, "from")(stream),
});

Object.assign(Writable, {
  fromWeb(stream: WritableStream, options?: object) {
    const writer = stream.getWriter();
    return new Writable({
      ...options,
      write: (chunk, _encoding, done) => void writer.write(chunk).then(() => done(), done),
      final: (done) => void writer.close().then(() => done(), done),
      destroy: (error, done) => (error ? void writer.abort(error).then(() => done(error), done) : done()),
    });
  },
  toWeb: (stream: InstanceType<typeof Writable>) =>
    new WritableStream({
      start: (controller) => void stream.on("error", (error) => controller.error(error)),
      write: (chunk) =>
        new Promise((resolve, reject) => stream.write(chunk, (error) => (error ? reject(error) : resolve()))),
      close: () => promises.finished(stream.end(), { readable: false }),
      abort: (reason) => void stream.destroy(reason),
    }),
});

export { Stream };
export default Stream;
