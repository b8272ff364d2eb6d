// `EventTarget` and `AbortController`.

import { reportError, setTimeout } from "../loop.ts";
import { exposeClasses, isObject } from "../util.ts";

const stopped = new WeakSet<Event>();

/** Targets have no parents here, so an event has nowhere to bubble to. */
class Event {
  readonly type: string;
  readonly cancelable: boolean;
  readonly bubbles: boolean;
  target: EventTarget | null = null;
  currentTarget: EventTarget | null = null;
  defaultPrevented = false;

  constructor(type: string, init?: Any) {
    this.type = `${type}`;
    this.cancelable = Boolean(init?.cancelable);
    this.bubbles = Boolean(init?.bubbles);
  }

  preventDefault(): void {
    this.defaultPrevented = this.cancelable;
  }

  stopPropagation(): void {}

  stopImmediatePropagation(): void {
    stopped.add(this);
  }
}

class CustomEvent extends Event {
  readonly detail: unknown;

  constructor(type: string, init?: Any) {
    super(type, init);
    this.detail = init?.detail ?? null;
  }
}

class EventTarget {
  /** For each type, each listener and whether it listens only once. */
  readonly #listeners = new Map<string, Map<Any, boolean>>();

  addEventListener(type: string, listener: Any, options?: Any): void {
    const { once = false, signal } = isObject(options) ? options : ({} as Any);
    const listeners = this.#listeners.get(type) ?? new Map();
    if (!listener || signal?.aborted || listeners.has(listener)) return;
    this.#listeners.set(type, listeners.set(listener, once));
    signal?.addEventListener("abort", () => this.removeEventListener(type, listener));
  }

  removeEventListener(type: string, listener: Any): void {
    this.#listeners.get(type)?.delete(listener);
  }

  dispatchEvent(event: Event): boolean {
    event.target = event.currentTarget = this;
    const listeners = this.#listeners.get(event.type) ?? new Map();
    for (const [listener, once] of [...listeners]) {
      if (stopped.has(event)) break;
      if (!listeners.has(listener)) continue;
      if (once) listeners.delete(listener);
      try {
        if (typeof listener === "function") listener.call(this, event);
        else listener.handleEvent(event);
      } catch (error) {
        reportError(error);
      }
    }
    event.currentTarget = null;
    stopped.delete(event);
    return !event.defaultPrevented;
  }
}

let abort: (signal: AbortSignal, reason: unknown) => void;

export class AbortSignal extends EventTarget {
  #state: { reason: unknown } | undefined;
  onabort: ((event: Event) => void) | null = null;

  static {
    abort = (signal, reason = new DOMException("This operation was aborted", "AbortError")) => {
      if (signal.#state) return;
      signal.#state = { reason };
      if (signal.onabort) signal.addEventListener("abort", signal.onabort);
      signal.dispatchEvent(new Event("abort"));
    };
  }

  static abort(reason?: unknown): AbortSignal {
    const signal = new AbortSignal();
    abort(signal, reason);
    return signal;
  }

  static timeout(milliseconds: number): AbortSignal {
    const signal = new AbortSignal();
    // The error is made now, so that its stack has the author's line.
    const reason = new DOMException("The operation was aborted due to timeout", "TimeoutError");
    setTimeout(abort, milliseconds, signal, reason);
    return signal;
  }

  static any(sources: Iterable<AbortSignal>): AbortSignal {
    const signal = new AbortSignal();
    for (const source of sources) {
      if (source.aborted) abort(signal, source.reason);
      source.addEventListener("abort", () => abort(signal, source.reason));
    }
    return signal;
  }

  get aborted(): boolean {
    return this.#state !== undefined;
  }

  get reason(): unknown {
    return this.#state?.reason;
  }

  throwIfAborted(): void {
    if (this.#state) throw this.#state.reason;
  }
}

class AbortController {
  readonly #signal = new AbortSignal();

  get signal(): AbortSignal {
    return this.#signal;
  }

  abort(reason?: unknown): void {
    abort(this.#signal, reason);
  }
}

exposeClasses({ Event, CustomEvent, EventTarget, AbortSignal, AbortController });
