// `Headers`.

import { exposeClasses, isObject, makeIterable, toPairs } from "../util.ts";

function checkedName(name: unknown): string {
  const text = `${name}`;
  if (!/^[\w!#$%&'*+.^`|~-]+$/.test(text)) throw new TypeError(`"${text.slice(0, 100)}" is not a header's name`);
  return text.toLowerCase();
}

/** The error does not repeat the value, which may be a secret. */
function checkedValue(name: string, value: unknown): string {
  const text = `${value}`.replace(/^[\t\n\r ]+|[\t\n\r ]+$/g, "");
  if (/[\0\r\n\u0100-\uffff]/.test(text)) throw new TypeError(`the header ${name} has a character that it cannot have`);
  return text;
}

export class Headers {
  readonly #values = new Map<string, string[]>();

  constructor(init?: unknown) {
    if (init === undefined) return;
    if (!isObject(init)) throw new TypeError("Headers are made from an object, or from a list of pairs");
    for (const [name, value] of toPairs(init)) this.append(name, value);
  }

  append(name: unknown, value: unknown): void {
    const key = checkedName(name);
    this.#values.set(key, [...(this.#values.get(key) ?? []), checkedValue(key, value)]);
  }

  set(name: unknown, value: unknown): void {
    const key = checkedName(name);
    this.#values.set(key, [checkedValue(key, value)]);
  }

  delete(name: unknown): void {
    this.#values.delete(checkedName(name));
  }

  get(name: unknown): string | null {
    return this.#values.get(checkedName(name))?.join(", ") ?? null;
  }

  getSetCookie(): string[] {
    return [...(this.#values.get("set-cookie") ?? [])];
  }

  has(name: unknown): boolean {
    return this.#values.has(checkedName(name));
  }

  entries(): IteratorObject<[string, string]> {
    const pairsOf = (name: string): Pairs =>
      name === "set-cookie" ? this.getSetCookie().map((value) => [name, value]) : [[name, this.get(name) as string]];
    return [...this.#values.keys()].sort().flatMap(pairsOf).values();
  }

  /** Without this, headers would be logged and returned as an empty object. */
  toJSON(): Record<string, string | null> {
    return Object.fromEntries([...this.entries()].map(([name]) => [name, this.get(name)]));
  }
}

makeIterable(Headers);
exposeClasses({ Headers });
