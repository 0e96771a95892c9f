/** The package `events`, with the functions that Node.js has added since its release. */

import EventEmitter from "events/";

type Listener = (...parameters: unknown[]) => void;
type Options = { signal?: AbortSignal };

function addListener(source: EventEmitter | EventTarget, name: string, listener: Listener): () => void {
  if ("on" in source) source.on(name, listener);
  else source.addEventListener(name, listener);
  return () => ("on" in source ? source.off(name, listener) : source.removeEventListener(name, listener));
}

export function on(
  source: EventEmitter | EventTarget,
  name: string,
  { signal }: Options = {},
): AsyncIterableIterator<unknown[]> {
  signal?.throwIfAborted();
  const events: unknown[][] = [];
  const errors: unknown[] = [];
  let changed = Promise.withResolvers<void>();
  const notify = (): void => {
    changed.resolve();
    changed = Promise.withResolvers();
  };
  const fail = (error: unknown): void => {
    errors.push(error);
    stop();
  };
  const stop = (): void => {
    for (const remove of removers.splice(0)) remove();
    notify();
  };
  const removers = [
    addListener(source, name, (...parameters) => {
      events.push(parameters);
      notify();
    }),
  ];
  if ("on" in source && name !== "error") removers.push(addListener(source, "error", fail));
  if (signal) removers.push(addListener(signal, "abort", () => fail(createAbortError(signal))));
  return {
    async next() {
      while (events.length === 0 && removers.length > 0) await changed.promise;
      if (events.length === 0 && errors.length > 0) throw errors.pop();
      const value = events.shift();
      return value ? { value, done: false } : { value, done: true };
    },
    async return() {
      stop();
      return { value: undefined, done: true };
    },
    [Symbol.asyncIterator]() {
      return this;
    },
  };
}

export async function once(
  source: EventEmitter | EventTarget,
  name: string,
  options?: Options,
): Promise<unknown[] | undefined> {
  for await (const parameters of on(source, name, options)) return parameters;
}

function createAbortError(signal: AbortSignal): Error {
  return Object.assign(new Error("The operation was aborted", { cause: signal.reason }), {
    name: "AbortError",
    code: "ABORT_ERR",
  });
}

export const getEventListeners = (emitter: EventEmitter, name: string): unknown[] => emitter.listeners(name);

/** An `EventTarget` here has no limit to set. */
export function setMaxListeners(count: number, ...sources: (EventEmitter | EventTarget)[]): void {
  if (sources.length === 0) EventEmitter.defaultMaxListeners = count;
  for (const source of sources) if ("setMaxListeners" in source) source.setMaxListeners(count);
}

export { EventEmitter };
export const { defaultMaxListeners } = EventEmitter;
export default Object.assign(EventEmitter, { getEventListeners, on, once, setMaxListeners });
