/** `setTimeout` and `setInterval`, and the clock that they share with `performance.now`. */

import { hasHostImports } from "../../host.ts";
import { type AsyncContext, currentContext, setContext } from "./microtasks.ts";

/** As in browsers and Node.js, a longer delay overflows. */
const MAX_DELAY_MS = 2 ** 31 - 1;

type Callback = (...parameters: unknown[]) => void;

const readEngineClock = performance.now.bind(performance);
/** The engine's own origin is a reading of the build machine's clock. */
let clockOrigin: number | undefined;

/** Milliseconds since the turn first read the clock; 0 at build time. */
export function readClock(): number {
  if (!hasHostImports()) return 0;
  const reading = readEngineClock();
  clockOrigin ??= reading;
  return reading - clockOrigin;
}

let lastTimerId = 0;
const timersById = new Map<number, Timer>();
/** Sorted by deadline, earliest last. */
const schedule: Timer[] = [];

/** Converts to its numeric id as in browsers, and has the methods of Node.js. */
class Timer {
  readonly #id = ++lastTimerId;
  readonly #context: AsyncContext = currentContext;
  readonly #callback: () => void;
  readonly #delay: number;
  readonly #isRepeating: boolean;
  #isReferenced = true;
  deadline = 0;

  constructor(callback: Callback, delay: unknown, parameters: unknown[], isRepeating: boolean) {
    if (typeof callback !== "function") throw new TypeError(`callback must be a function, not ${typeof callback}`);
    const milliseconds = Number(delay);
    this.#callback = () => callback(...parameters);
    this.#delay = milliseconds > 0 && milliseconds <= MAX_DELAY_MS ? milliseconds : 0;
    this.#isRepeating = isRepeating;
    this.refresh();
  }

  refresh(): this {
    this.close();
    this.deadline = readClock() + this.#delay;
    schedule.splice(findInsertionIndex(this.deadline), 0, this);
    timersById.set(this.#id, this);
    return this;
  }

  close(): this {
    if (timersById.delete(this.#id)) schedule.splice(schedule.indexOf(this, findInsertionIndex(this.deadline)), 1);
    return this;
  }

  // A turn ends with its handler whatever timers remain, so the flag is only reported.
  ref(): this {
    this.#isReferenced = true;
    return this;
  }

  unref(): this {
    this.#isReferenced = false;
    return this;
  }

  hasRef(): boolean {
    return this.#isReferenced;
  }

  [Symbol.toPrimitive](): number {
    return this.#id;
  }

  fire(): void {
    if (this.#isRepeating) this.refresh();
    else this.close();
    setContext(this.#context);
    this.#callback();
  }
}

/** The first index whose timer is due at or before `deadline`, so that equal deadlines fire in order of creation. */
function findInsertionIndex(deadline: number): number {
  let [low, high] = [0, schedule.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((schedule[middle] as Timer).deadline > deadline) low = middle + 1;
    else high = middle;
  }
  return low;
}

export function getNextTimer(): Timer | undefined {
  return schedule.at(-1);
}

export function setTimeout(callback: Callback, delay?: unknown, ...parameters: unknown[]): Timer {
  return new Timer(callback, delay, parameters, false);
}

export function setInterval(callback: Callback, delay?: unknown, ...parameters: unknown[]): Timer {
  return new Timer(callback, delay, parameters, true);
}

export function clearTimer(timer: unknown): void {
  timersById.get(Number(timer))?.close();
}
