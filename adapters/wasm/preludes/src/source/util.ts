// Small conversions that the web's APIs share.

/** Makes globals, which are not enumerable, as a browser's are not. */
export function expose(values: Record<string, unknown>): void {
  for (const [name, value] of Object.entries(values)) {
    Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
  }
}

/** Makes globals of classes, with the tags by which libraries know them, and enumerable members. */
export function exposeClasses(classes: Record<string, { prototype: object }>): void {
  for (const [value, { prototype }] of Object.entries(classes)) {
    for (const name of Object.getOwnPropertyNames(prototype)) {
      if (name !== "constructor") Object.defineProperty(prototype, name, { enumerable: true });
    }
    Object.defineProperty(prototype, Symbol.toStringTag, { value, configurable: true });
  }
  expose(classes);
}

/** Converts to text that UTF-8 can hold. */
export const toText = (value: unknown): string => `${value}`.toWellFormed();

export const isObject = (value: unknown): value is Any =>
  (typeof value === "object" && value !== null) || typeof value === "function";

export const isBuffer = (value: unknown): boolean =>
  ArrayBuffer.isView(value) || value instanceof ArrayBuffer || value instanceof SharedArrayBuffer;

/** Views a buffer's bytes without copying them. A buffer that was given away has none. */
export function toBytes(value: Any): Bytes {
  if (!isBuffer(value)) throw new TypeError("expected bytes, such as a Uint8Array or an ArrayBuffer");
  const buffer: ArrayBuffer = value.buffer ?? value;
  return buffer.detached ? new Uint8Array() : new Uint8Array(buffer, value.byteOffset ?? 0, value.byteLength);
}

export function concat(chunks: Uint8Array[]): Bytes {
  const whole = new Uint8Array(chunks.reduce((sum, chunk) => sum + chunk.length, 0));
  let offset = 0;
  for (const chunk of chunks) {
    whole.set(chunk, offset);
    offset += chunk.length;
  }
  return whole;
}

export const decodeUtf8 = (bytes: Uint8Array, keepsBom = false): string =>
  natives.decode(natives.newDecoder("utf-8", keepsBom), bytes, true, false) as string;

/** Reads a list of pairs or a record, as `Headers` and `URLSearchParams` take them. */
export function toPairs(init: Any): [unknown, unknown][] {
  if (init[Symbol.iterator] === undefined) return Object.entries(init);
  return Array.from(init, (pair: Any) => {
    const items = isObject(pair) ? [...pair] : [];
    if (items.length !== 2) throw new TypeError("each entry must be a name and a value");
    return items as [unknown, unknown];
  });
}

/** Gives a class with `entries` the rest of the web's ways to iterate over pairs. */
export function makeIterable({ prototype }: { prototype: Any }): void {
  Object.assign(prototype, {
    [Symbol.iterator]: prototype.entries,
    *keys(this: Any) {
      for (const [name] of this) yield name;
    },
    *values(this: Any) {
      for (const [, value] of this) yield value;
    },
    forEach(this: Any, callback: Any, thisArg?: unknown) {
      for (const [name, value] of this) callback.call(thisArg, value, name, this);
    },
  });
}

/** Puts `pair` in the place of the first pair with its name, and drops the others that have it. */
export function replacePair<T>(pairs: [string, T][], pair: [string, T]): [string, T][] {
  const first = pairs.findIndex(([name]) => name === pair[0]);
  if (first < 0) return [...pairs, pair];
  return pairs.with(first, pair).filter(([name], index) => name !== pair[0] || index === first);
}

/** Limits how many things run at once. The others wait in the order of their coming. */
export class Slots {
  #free: number;
  readonly #waiting = new Set<() => void>();

  constructor(count: number) {
    this.#free = count;
  }

  get isFull(): boolean {
    return this.#free === 0;
  }

  get isWanted(): boolean {
    return this.#waiting.size > 0;
  }

  take(): Promise<void> | undefined {
    if (this.isFull) return new Promise((resolve) => this.#waiting.add(resolve));
    this.#free--;
  }

  release(): void {
    const [next] = this.#waiting;
    if (next && this.#waiting.delete(next)) next();
    else this.#free++;
  }
}
