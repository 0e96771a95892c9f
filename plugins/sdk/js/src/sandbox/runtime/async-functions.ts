/**
 * Drives the generators that the build makes of `async` functions. These replace esbuild's helpers, which allocate
 * several promises for each `await`, and skip the rest of a `finally` block that awaits during a generator's `return`.
 */

import { currentContext } from "./microtasks.ts";
import {
  createObject,
  promisePrototype,
  type Reaction,
  type RuntimePromise,
  resolvePromise,
  settlePromise,
  subscribe,
} from "./promise.ts";

type Body = Generator<unknown, unknown, unknown>;
type Method = "next" | "throw" | "return";
/** What an async generator's body yields for an `await`. */
type AwaitMarker = new () => [operand: unknown, isDelegation: unknown];

interface AsyncFunctionFrame extends Reaction {
  body: Body;
  result: RuntimePromise;
}

function resumeAsyncFunction(this: AsyncFunctionFrame): void {
  try {
    const step = this.isRejected ? this.body.throw(this.value) : this.body.next(this.value);
    if (step.done) resolvePromise(this.result, step.value);
    else {
      this.context = currentContext;
      subscribe(step.value, this);
    }
  } catch (error) {
    settlePromise(this.result, true, error);
  }
}

function warrenRunAsyncFunction(thisValue: unknown, parameters: [], createBody: () => Body): RuntimePromise {
  const result = createObject(promisePrototype);
  try {
    const body = createBody.apply(thisValue, parameters);
    const step = body.next();
    if (step.done) resolvePromise(result, step.value);
    else {
      const frame = {
        context: currentContext,
        run: resumeAsyncFunction,
        isRejected: false,
        value: undefined,
        body,
        result,
      };
      subscribe(step.value, frame);
    }
  } catch (error) {
    settlePromise(result, true, error);
  }
  return result;
}

class AsyncGeneratorFrame implements Reaction {
  context: Reaction["context"];
  isRejected = false;
  value: unknown;
  private readonly body: Body;
  private readonly marker: AwaitMarker;
  /** Calls that have not settled. The first is running. */
  private readonly requests: { method: Method; value: unknown; result: RuntimePromise }[] = [];
  /** How the awaited value is used: passed to this method of the body, or else given to the caller. */
  private continuation: Method | "yield" | "finish" = "next";

  constructor(body: Body, marker: AwaitMarker) {
    this.body = body;
    this.marker = marker;
  }

  enqueue(method: Method, value: unknown): RuntimePromise {
    const result = createObject(promisePrototype);
    if (this.requests.push({ method, value, result }) === 1) this.resume(method, value);
    return result;
  }

  run(): void {
    const { continuation, isRejected, value } = this;
    if (isRejected) this.resume("throw", value);
    else if (continuation === "yield" || continuation === "finish") {
      this.completeRequest(false, { value, done: continuation === "finish" });
    } else this.resume(continuation, value);
  }

  private resume(method: Method, input: unknown): void {
    try {
      let { value, done } = this.body[method](input);
      if (value instanceof this.marker) {
        // `yield*` expects the result of its delegate's `return` through the same method.
        this.continuation = method === "return" && value[1] ? "return" : "next";
        value = value[0];
      } else this.continuation = done ? "finish" : "yield";
      this.context = currentContext;
      subscribe(value, this);
    } catch (error) {
      this.completeRequest(true, error);
    }
  }

  private completeRequest(isRejected: boolean, value: unknown): void {
    const request = this.requests.shift();
    if (request) settlePromise(request.result, isRejected, value);
    const next = this.requests[0];
    if (next) this.resume(next.method, next.value);
  }
}

class AsyncGenerator {
  readonly #frame: AsyncGeneratorFrame;

  constructor(frame: AsyncGeneratorFrame) {
    this.#frame = frame;
  }

  next(value?: unknown): RuntimePromise {
    return this.#frame.enqueue("next", value);
  }

  throw(error: unknown): RuntimePromise {
    return this.#frame.enqueue("throw", error);
  }

  return(value?: unknown): RuntimePromise {
    return this.#frame.enqueue("return", value);
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  [Symbol.asyncDispose](): RuntimePromise {
    return this.return();
  }

  get [Symbol.toStringTag](): string {
    return "AsyncGenerator";
  }
}

function warrenCreateAsyncGenerator(body: Body, marker: AwaitMarker): AsyncGenerator {
  return new AsyncGenerator(new AsyncGeneratorFrame(body, marker));
}

// The build points esbuild's helpers at these two by name. This keeps them in the bundle.
Object.defineProperty(globalThis, Symbol(), { value: [warrenRunAsyncFunction, warrenCreateAsyncGenerator] });
