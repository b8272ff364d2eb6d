// The one event loop, over timers, requests and calls to the gateway.

import { expose } from "./util.ts";

/** What `settle` throws when nothing is left that could settle its promise. */
export const STALLED = Symbol("stalled");

interface Waiter {
  id: number;
  isWrite: boolean;
  /** What the author would call the work, unless nothing is lost when it is dropped. */
  label: string | undefined;
  resolve(): void;
}

let waiters: Waiter[] = [];
/** The timers that are set, with the last to be due first. */
const timers: Timer[] = [];
const timersById = new Map<number, Timer>();
let lastTimerId = 0;
let uncaught: { error: unknown } | undefined;

/** Ends the call with `error`, which a callback threw when nothing could catch it. */
export function reportError(error: unknown): void {
  uncaught ??= { error };
}

/** Waits until a call or a request can go on. */
export function ready(id: number, label?: string, isWrite = false): Promise<void> {
  return new Promise((resolve) => waiters.push({ id, isWrite, label, resolve }));
}

/** Wakes whatever waits for `id`, which is about to change or to be closed. */
export function wake(id: number): void {
  for (const waiter of waiters) if (waiter.id === id) waiter.resolve();
  waiters = waiters.filter((waiter) => waiter.id !== id);
}

/** The calls and requests that have not been answered. */
export const unfinished = (): string[] => waiters.flatMap(({ label }) => label ?? []);

/** Runs the loop until `promise` has settled, and gives its value. */
export function settle<T>(promise: T | PromiseLike<T>): T {
  let result: (() => T) | undefined;
  Promise.resolve(promise).then(
    (value) => (result = () => value),
    (error) => reportError(error),
  );
  for (;;) {
    natives.runJobs();
    if (uncaught) throw uncaught.error;
    if (result) return result();
    turn();
  }
}

/** Waits for the next event, and runs at most one timer, so that jobs run between timers. */
function turn(): void {
  const timer = timers.at(-1);
  if (!timer && waiters.length === 0) throw STALLED;
  const timeout = timer && Math.max(0, timer.due - natives.now());
  if (timeout !== 0 || waiters.length > 0) {
    const events = waiters.map(({ id, isWrite }): [number, boolean] => [id, isWrite]);
    const happened = natives.wait(events, timeout);
    for (const index of happened) waiters[index].resolve();
    waiters = waiters.filter((_, index) => !happened.includes(index));
  }
  if (timer && timer.due <= natives.now()) timer.fire();
}

/** A timer is an object, as in Node, and converts to a number, as in a browser. */
class Timer {
  due = 0;
  readonly #id = ++lastTimerId;
  readonly #run: () => void;
  readonly #delay: number;
  readonly #repeats: boolean;

  constructor(callback: Any, delay: unknown, args: unknown[], repeats: boolean) {
    if (typeof callback !== "function") throw new TypeError("a timer's callback must be a function");
    this.#run = () => callback(...args);
    this.#delay = Math.max(0, Number(delay) || 0);
    this.#repeats = repeats;
    this.refresh();
  }

  /** The place in `timers` of the last that is due no later than this one. */
  #place(): number {
    let low = 0;
    for (let high = timers.length; low < high; ) {
      const middle = (low + high) >> 1;
      if (timers[middle].due > this.due) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  fire(): void {
    if (this.#repeats) this.refresh();
    else this.close();
    this.#run();
  }

  refresh(): this {
    this.close();
    this.due = natives.now() + this.#delay;
    timers.splice(this.#place(), 0, this);
    timersById.set(this.#id, this);
    return this;
  }

  close(): void {
    if (timersById.delete(this.#id)) timers.splice(timers.indexOf(this, this.#place()), 1);
  }

  // No timer keeps a call alive once its tool has answered, so these have nothing to change.
  ref(): this {
    return this;
  }

  unref(): this {
    return this;
  }

  [Symbol.toPrimitive](): number {
    return this.#id;
  }
}

export const setTimeout = (callback: Any, delay?: unknown, ...args: unknown[]): Timer =>
  new Timer(callback, delay, args, false);
export const clearTimeout = (timer: unknown): void => timersById.get(Number(timer))?.close();

export const timerFunctions = {
  setTimeout,
  setInterval: (callback: Any, delay?: unknown, ...args: unknown[]): Timer => new Timer(callback, delay, args, true),
  setImmediate: (callback: Any, ...args: unknown[]): Timer => new Timer(callback, 0, args, false),
  clearTimeout,
  clearInterval: clearTimeout,
  clearImmediate: clearTimeout,
};

let origin: { wall: number; steady: number } | undefined;
const started = () => (origin ??= { wall: Date.now(), steady: natives.now() });

// QuickJS's own `performance` would count from when the snapshot was taken.
const performance = {
  now: (): number => -started().steady + natives.now(),
  get timeOrigin(): number {
    return started().wall;
  },
};

expose({ ...timerFunctions, performance, reportError });
