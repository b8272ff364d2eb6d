// `Request` and `Response`.

import { stringify } from "../../shared.js";
import { exposeClasses } from "../util.ts";
import { Blob } from "./blob.ts";
import { Body, Content, contentOf } from "./body.ts";
import { AbortSignal } from "./events.ts";
import { Headers } from "./headers.ts";
import { URL } from "./url.ts";

export const REDIRECTS = [301, 302, 303, 307, 308];
export const WITHOUT_BODY = [204, 205, 304];

export class Request extends Body {
  readonly url: string;
  readonly method: string;
  readonly redirect: string;
  readonly signal: AbortSignal;

  constructor(input: unknown, init?: Any) {
    const original = input instanceof Request ? input : undefined;
    const url = original?.url ?? new URL(input).href;
    const method = `${init?.method ?? original?.method ?? "GET"}`.toUpperCase();
    const headers = new Headers(init?.headers ?? original?.headers);
    const content = Content.from(init?.body, headers) ?? (original && contentOf(original)?.move());
    if (content && ["GET", "HEAD"].includes(method)) throw new TypeError(`a ${method} request cannot have a body`);
    if (init?.integrity) throw new TypeError("`integrity` is not supported; check the body with crypto.subtle.digest");
    super(headers, content);
    this.url = url;
    this.method = method;
    this.redirect = init?.redirect ?? original?.redirect ?? "follow";
    if (!["follow", "manual", "error"].includes(this.redirect)) {
      throw new TypeError('`redirect` must be "follow", "manual" or "error"');
    }
    this.signal = init?.signal ?? original?.signal ?? new AbortSignal();
  }

  clone(): Request {
    const content = contentOf(this)?.clone();
    const { url, method, headers, redirect, signal } = this;
    return new Request(url, { method, headers, redirect, signal, body: content?.blob ?? content?.stream });
  }
}

export class Response extends Body {
  readonly status: number;
  readonly statusText: string;
  readonly url: string = "";
  readonly redirected: boolean = false;
  readonly type: string = "default";

  constructor(body?: unknown, init?: Any) {
    const headers = new Headers(init?.headers);
    const content = body instanceof Content ? body : Content.from(body, headers);
    const status = Math.trunc(init?.status ?? 200);
    if (!(status >= 200 && status <= 599)) throw new RangeError("a response's status must be from 200 to 599");
    if (content && WITHOUT_BODY.includes(status)) throw new TypeError(`a ${status} response cannot have a body`);
    super(headers, content);
    this.status = status;
    this.statusText = `${init?.statusText ?? ""}`;
  }

  static json(value: unknown, init?: Any): Response {
    const json = stringify(value);
    if (json === undefined) throw new TypeError("the value has no form in JSON");
    return new Response(new Blob([json], { type: "application/json" }), init);
  }

  static redirect(url: unknown, status = 302): Response {
    if (!REDIRECTS.includes(status)) throw new RangeError(`${status} is not the status of a redirect`);
    return new Response(null, { status, headers: { location: new URL(url).href } });
  }

  static error(): Response {
    return Object.assign(new Response(), { status: 0, type: "error" });
  }

  get ok(): boolean {
    return this.status >= 200 && this.status < 300;
  }

  clone(): Response {
    return Object.assign(new Response(contentOf(this)?.clone(), { headers: this.headers }), this);
  }
}

exposeClasses({ Request, Response });
