import { currentContext, setContext } from "../runtime/microtasks.ts";

type Callback = (...parameters: unknown[]) => unknown;

export class AsyncResource {
  readonly #context = currentContext;

  static bind(callback: Callback, _type?: string, thisValue?: unknown): Callback {
    return new AsyncResource().bind(callback, thisValue);
  }

  runInAsyncScope(callback: Callback, thisValue?: unknown, ...parameters: unknown[]): unknown {
    const outerContext = currentContext;
    setContext(this.#context);
    try {
      return callback.apply(thisValue, parameters);
    } finally {
      setContext(outerContext);
    }
  }

  bind(callback: Callback, thisValue?: unknown): Callback {
    const resource = this;
    return function (this: unknown, ...parameters) {
      return resource.runInAsyncScope(callback, thisValue ?? this, ...parameters);
    };
  }

  /** There are no hooks to notify. */
  emitDestroy(): this {
    return this;
  }
}

export class AsyncLocalStorage {
  readonly name: string;
  readonly #defaultValue: unknown;

  constructor({ name = "", defaultValue }: { name?: string; defaultValue?: unknown } = {}) {
    this.name = name;
    this.#defaultValue = defaultValue;
  }

  static bind(callback: Callback): Callback {
    return AsyncResource.bind(callback);
  }

  static snapshot(): (callback: Callback, ...parameters: unknown[]) => unknown {
    const resource = new AsyncResource();
    return (callback, ...parameters) => resource.runInAsyncScope(callback, undefined, ...parameters);
  }

  getStore(): unknown {
    return currentContext?.has(this) ? currentContext.get(this) : this.#defaultValue;
  }

  enterWith(store: unknown): void {
    setContext(new Map(currentContext).set(this, store));
  }

  run(store: unknown, callback: Callback, ...parameters: unknown[]): unknown {
    const outerContext = currentContext;
    this.enterWith(store);
    try {
      return callback(...parameters);
    } finally {
      setContext(outerContext);
    }
  }

  exit(callback: Callback, ...parameters: unknown[]): unknown {
    return this.run(undefined, callback, ...parameters);
  }

  disable(): void {
    const context = new Map(currentContext);
    context.delete(this);
    setContext(context);
  }
}

export default { AsyncLocalStorage, AsyncResource };
