// `fetch`. Each hop is one request of `wasi:http`, and it is the host that checks those.

import { ready, wake } from "../loop.ts";
import { expose, Slots } from "../util.ts";
import { Blob } from "./blob.ts";
import { type Chunks, Content, contentOf } from "./body.ts";
import type { AbortSignal } from "./events.ts";
import { REDIRECTS, Request, Response, WITHOUT_BODY } from "./messages.ts";

type Head = NonNullable<ReturnType<typeof natives.response>>;

/** The host fails a call's 33rd request in flight, so more than these wait here. */
const slots = new Slots(30);
/** The exchanges whose bodies have not come to their ends. */
const downloading = new Set<Exchange>();

/** One request, from its first hop to the end of its last body. It holds a slot until it is closed. */
class Exchange {
  readonly #id: number;
  readonly #signal: AbortSignal;
  readonly #label: string;
  /** Made before any waiting, so that its stack has the author's line. */
  readonly #error = new TypeError();
  readonly #onAbort = () => this.fail(this.#signal.reason);
  #hasSlot = false;
  #isClosed = false;
  #failure: { reason: unknown } | undefined;
  /** Counts the hops, so that the upload of an earlier one can tell that it should stop. */
  #hop = 0;
  /** What has come of the body and has not been read. */
  readonly #arrived: Bytes[] = [];
  #filling: Promise<void> | undefined;

  constructor({ method, url, headers, signal }: Request, hasBody: boolean) {
    this.#id = natives.newRequest(method, url, [...headers.entries()], hasBody);
    this.#label = `a request to ${natives.urlPart(url, "origin")}`;
    this.#signal = signal;
    signal.addEventListener("abort", this.#onAbort);
  }

  close(): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.#signal.removeEventListener("abort", this.#onAbort);
    downloading.delete(this);
    wake(this.#id);
    natives.close(this.#id);
    if (this.#hasSlot) slots.release();
  }

  fail(reason: unknown): void {
    if (!this.#isClosed) this.#failure = { reason };
    this.close();
  }

  /** Calls the engine, and puts what that throws in the terms of `fetch`. */
  #attempt<T>(step: () => T): T {
    if (this.#failure) throw this.#failure.reason;
    try {
      return step();
    } catch (error) {
      this.#error.message = `fetch failed: ${(error as Error).message}`;
      this.fail(this.#error);
      throw this.#error;
    }
  }

  /** Waits for a slot. Bodies that nobody reads would hold theirs for ever, so they are read into memory. */
  async #admit(): Promise<void> {
    const turn = slots.take();
    if (turn) for (const exchange of downloading) exchange.#readAhead();
    await turn;
    this.#hasSlot = true;
    if (this.#isClosed) slots.release();
  }

  async run({ method, redirect }: Request, content: Content | undefined): Promise<Response> {
    await this.#admit();
    let body = content;
    for (;;) {
      const [status, statusText, url, headers] = await this.#send(body);
      const location = headers.find(([name]) => name === "location")?.[1];
      if (REDIRECTS.includes(status) && location !== undefined && redirect !== "manual") {
        body = this.#attempt(() => this.#follow(status, location, redirect, body));
        continue;
      }
      const isEmpty = method === "HEAD" || WITHOUT_BODY.includes(status);
      if (isEmpty) this.close();
      const response = new Response(isEmpty ? null : new Content(this.#body()), { headers });
      return Object.assign(response, { status, statusText, url, redirected: this.#hop > 1, type: "basic" });
    }
  }

  #follow(status: number, location: string, mode: string, body: Content | undefined): Content | undefined {
    if (mode === "error") throw new Error('the server redirected, and `redirect` is "error"');
    wake(this.#id);
    if (!natives.redirect(this.#id, status, location)) return undefined;
    if (!body?.blob) throw new Error("the server redirected, and a body that is a stream cannot be sent twice");
    return new Content(body.blob);
  }

  /** The head may come while the body is still being sent, as when a server turns the request down. */
  async #send(body: Content | undefined): Promise<Head> {
    this.#attempt(() => natives.send(this.#id, body?.blob?.size));
    const hop = ++this.#hop;
    if (body) this.#upload(body.take(), hop).catch((error) => hop === this.#hop && this.fail(error));
    for (;;) {
      await ready(this.#id, this.#label);
      const head = this.#attempt(() => natives.response(this.#id));
      if (head) return head;
    }
  }

  async #upload(chunks: Chunks, hop: number): Promise<void> {
    const isWanted = () => !this.#isClosed && hop === this.#hop;
    for (let chunk = await chunks.next(); chunk; chunk = await chunks.next()) {
      while (chunk.length > 0) {
        const taken = isWanted() ? natives.upload(this.#id, chunk) : undefined;
        if (taken === undefined) return chunks.cancel?.();
        if (taken === 0) await ready(this.#id, undefined, true);
        chunk = chunk.subarray(taken);
      }
    }
    if (isWanted()) natives.endUpload(this.#id);
  }

  #body(): Chunks {
    downloading.add(this);
    if (slots.isWanted) this.#readAhead();
    const next = async (): Promise<Bytes | undefined> => {
      while (this.#arrived.length === 0 && !this.#isClosed) await this.#fill();
      if (this.#failure) throw this.#failure.reason;
      return this.#arrived.shift();
    };
    return { next, cancel: () => this.close() };
  }

  /** Takes one more piece of the body. A failure is kept for whoever reads next. */
  #fill(): Promise<void> {
    const fill = async (): Promise<void> => {
      const chunk = this.#attempt(() => natives.download(this.#id));
      if (!chunk) this.close();
      else if (chunk.length > 0) this.#arrived.push(chunk);
      else await ready(this.#id);
    };
    const done = () => (this.#filling = undefined);
    this.#filling ??= fill().then(done, done);
    return this.#filling;
  }

  async #readAhead(): Promise<void> {
    while (slots.isWanted && !this.#isClosed) await this.#fill();
  }
}

function fromDataUrl(url: string): Response {
  const match = /^data:([^,]*?)(;\s*base64)?,([^#]*)/i.exec(url);
  if (!match) throw new TypeError("fetch failed: the data URL has no comma");
  const text = match[3].replace(/%([\da-f]{2})/gi, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16)));
  const bytes = match[2] ? Uint8Array.fromBase64(text) : Uint8Array.from(text, (char) => char.charCodeAt(0));
  const headers = { "content-type": match[1] || "text/plain;charset=US-ASCII" };
  return Object.assign(new Response(new Blob([bytes]), { headers, statusText: "OK" }), { url, type: "basic" });
}

async function fetch(input: unknown, init?: Any): Promise<Response> {
  const request = new Request(input, init);
  const { signal, url } = request;
  signal.throwIfAborted();
  if (url.startsWith("data:")) return fromDataUrl(url);
  const content = contentOf(request);
  const exchange = new Exchange(request, content !== undefined);
  // A request that is waiting for a slot must also end when it is aborted.
  const { promise, resolve, reject } = Promise.withResolvers<Response>();
  const onAbort = () => reject(signal.reason);
  signal.addEventListener("abort", onAbort);
  exchange.run(request, content).then(resolve, (error) => {
    exchange.close();
    reject(error);
  });
  return promise.finally(() => signal.removeEventListener("abort", onAbort));
}

expose({ fetch });
