// `URL` and `URLSearchParams`. The `url` crate does the parsing, and a `URL` holds only its text.

import { exposeClasses, isObject, makeIterable, replacePair, toPairs, toText } from "../util.ts";

/** Fills `params` from a URL's query, and names what to tell when they change. */
let connect: (params: URLSearchParams, search: string, onChange: () => void) => void;

const parseSearch = (search: string): Pairs => natives.parseQuery(search.replace(/^\?/, ""));

export class URLSearchParams {
  #pairs: Pairs;
  #onChange: (() => void) | undefined;

  static {
    connect = (params, search, onChange) => {
      params.#pairs = parseSearch(search);
      params.#onChange = onChange;
    };
  }

  constructor(init: unknown = "") {
    this.#pairs = isObject(init)
      ? toPairs(init).map(([name, value]) => [toText(name), toText(value)])
      : parseSearch(toText(init));
  }

  #replace(pairs: Pairs): void {
    this.#pairs = pairs;
    this.#onChange?.();
  }

  get size(): number {
    return this.#pairs.length;
  }

  append(name: string, value: string): void {
    this.#pairs.push([toText(name), toText(value)]);
    this.#onChange?.();
  }

  delete(name: string, value?: string): void {
    const isMatch = matcher(name, value);
    this.#replace(this.#pairs.filter((pair) => !isMatch(pair)));
  }

  get(name: string): string | null {
    return this.#pairs.find(matcher(name))?.[1] ?? null;
  }

  getAll(name: string): string[] {
    return this.#pairs.filter(matcher(name)).map(([, value]) => value);
  }

  has(name: string, value?: string): boolean {
    return this.#pairs.some(matcher(name, value));
  }

  set(name: string, value: string): void {
    this.#replace(replacePair(this.#pairs, [toText(name), toText(value)]));
  }

  sort(): void {
    this.#replace(this.#pairs.sort(([a], [b]) => Number(a > b) - Number(a < b)));
  }

  *entries(): Generator<string[]> {
    // The list may be replaced between two steps.
    for (let index = 0; index < this.#pairs.length; index++) yield [...this.#pairs[index]];
  }

  toString(): string {
    return natives.encodeQuery(this.#pairs);
  }
}

function matcher(name: unknown, value?: unknown): (pair: [string, string]) => boolean {
  const wanted = [toText(name), value === undefined ? value : toText(value)];
  return (pair) => pair[0] === wanted[0] && pair[1] === (wanted[1] ?? pair[1]);
}

const parse = (url: unknown, base?: unknown): string | undefined =>
  natives.parseUrl(toText(url), base === undefined ? base : toText(base));

function parseOrThrow(url: unknown, base?: unknown): string {
  const href = parse(url, base);
  if (href !== undefined) return href;
  throw Object.assign(new TypeError(`Invalid URL: ${toText(url).slice(0, 200)}`), { code: "ERR_INVALID_URL" });
}

const PARTS = ["protocol", "username", "password", "host", "hostname", "port", "pathname", "search", "hash"] as const;

export class URL {
  #href: string;
  #params: URLSearchParams | undefined;

  static {
    for (const part of PARTS) {
      Object.defineProperty(URL.prototype, part, {
        configurable: true,
        get(this: URL): string {
          return natives.urlPart(this.#href, part);
        },
        set(this: URL, value: unknown): void {
          this.#replace(natives.withUrlPart(this.#href, part, toText(value)));
        },
      });
    }
  }

  constructor(url: unknown, base?: unknown) {
    this.#href = parseOrThrow(url, base);
  }

  static canParse(url: unknown, base?: unknown): boolean {
    return parse(url, base) !== undefined;
  }

  static parse(url: unknown, base?: unknown): URL | null {
    return URL.canParse(url, base) ? new URL(url, base) : null;
  }

  #replace(href: string): void {
    this.#href = href;
    const params = this.#params;
    if (!params) return;
    connect(params, natives.urlPart(href, "search"), () => {
      this.#href = natives.withUrlPart(this.#href, "search", `${params}`);
    });
  }

  get href(): string {
    return this.#href;
  }

  set href(url: unknown) {
    this.#replace(parseOrThrow(url));
  }

  get origin(): string {
    return natives.urlPart(this.#href, "origin");
  }

  get searchParams(): URLSearchParams {
    if (this.#params) return this.#params;
    this.#params = new URLSearchParams();
    this.#replace(this.#href);
    return this.#params;
  }

  toString(): string {
    return this.#href;
  }

  toJSON(): string {
    return this.#href;
  }
}

makeIterable(URLSearchParams);
exposeClasses({ URL, URLSearchParams });
