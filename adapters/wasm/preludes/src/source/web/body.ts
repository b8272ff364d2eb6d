// The body of a request or a response.

import { parse } from "../../shared.js";
import { concat, decodeUtf8, isObject } from "../util.ts";
import { Blob, chunksOf } from "./blob.ts";
import { FormData, parseForm, toMultipart } from "./form-data.ts";
import type { Headers } from "./headers.ts";
import { byteStream, isDisturbed, ReadableStream, type Stream } from "./streams.ts";
import { URLSearchParams } from "./url.ts";

/** Bytes that come in pieces. `next` gives nothing at their end. */
export interface Chunks {
  next(): Promise<Bytes | undefined> | Bytes | undefined;
  cancel?(): void;
}

/**
 * A body's bytes, which can be read once.
 *
 * Streams are slow in an interpreter, so one is made only if the author asks for it.
 */
export class Content {
  #source: Blob | Chunks | undefined;
  #stream: Stream | undefined;
  #isTaken = false;

  constructor(source: Blob | Chunks | Stream) {
    if (source instanceof ReadableStream) this.#stream = source;
    else this.#source = source;
  }

  /** Reads what an author gave as a body, and sets its content type in `headers` if that has none. */
  static from(body: Any, headers: Headers): Content | undefined {
    if (body === undefined || body === null) return undefined;
    const withType = (blob: Blob, type: string): Content => {
      if (type && !headers.has("content-type")) headers.set("content-type", type);
      return new Content(blob);
    };
    if (body instanceof FormData || body instanceof Blob) {
      const blob = body instanceof Blob ? body : toMultipart(body);
      return withType(blob, blob.type);
    }
    if (body instanceof ReadableStream) {
      if (body.locked || isDisturbed(body)) throw new TypeError("the body's stream has already been read");
      return new Content(body);
    }
    if (isObject(body) && Symbol.asyncIterator in body) return new Content(ReadableStream.from<Bytes>(body));
    if (ArrayBuffer.isView(body) || body instanceof ArrayBuffer) return withType(new Blob([body]), "");
    const type = body instanceof URLSearchParams ? "application/x-www-form-urlencoded" : "text/plain";
    return withType(new Blob([body]), `${type};charset=UTF-8`);
  }

  /** The bytes, if their length is known and they can be sent more than once. */
  get blob(): Blob | undefined {
    return this.#source instanceof Blob ? this.#source : undefined;
  }

  get isUsed(): boolean {
    return this.#isTaken || (this.#stream !== undefined && isDisturbed(this.#stream));
  }

  get stream(): Stream {
    if (this.#stream) return this.#stream;
    const { next, cancel } = this.#chunks();
    this.#stream = byteStream(next, cancel);
    if (this.#isTaken) this.#stream.getReader();
    return this.#stream;
  }

  #chunks(): Chunks {
    if (!(this.#source instanceof Blob)) return this.#source as Chunks;
    const chunks = chunksOf(this.#source);
    return { next: () => chunks.next().value };
  }

  #checkUnused(): void {
    if (this.isUsed || this.#stream?.locked) throw new TypeError("the body has already been read");
  }

  take(): Chunks {
    this.#checkUnused();
    this.#isTaken = true;
    if (!this.#stream) return this.#chunks();
    const reader = this.#stream.getReader();
    const next = async (): Promise<Bytes | undefined> => {
      const { done, value } = await reader.read();
      if (!done && !(value instanceof Uint8Array)) throw new TypeError("a body's stream must give Uint8Arrays");
      return value;
    };
    return { next, cancel: () => void reader.cancel().catch(() => {}) };
  }

  /** Gives the bytes to a new owner. */
  move(): Content {
    const chunks = this.take();
    return new Content(this.blob ?? chunks);
  }

  clone(): Content {
    this.#checkUnused();
    if (this.blob) return new Content(this.blob);
    const [kept, given] = this.stream.tee();
    this.#stream = kept;
    return new Content(given);
  }
}

export let contentOf: (body: Body) => Content | undefined;

/** What `Request` and `Response` have in common. */
export class Body {
  readonly #headers: Headers;
  readonly #content: Content | undefined;

  static {
    contentOf = (body) => body.#content;
  }

  constructor(headers: Headers, content: Content | undefined) {
    this.#headers = headers;
    this.#content = content;
  }

  get headers(): Headers {
    return this.#headers;
  }

  get body(): Stream | null {
    return this.#content?.stream ?? null;
  }

  get bodyUsed(): boolean {
    return this.#content?.isUsed ?? false;
  }

  async bytes(): Promise<Bytes> {
    const source = this.#content?.take();
    const chunks: Bytes[] = [];
    for (let chunk = await source?.next(); chunk; chunk = await source?.next()) chunks.push(chunk);
    return concat(chunks);
  }

  async arrayBuffer(): Promise<ArrayBuffer> {
    return (await this.bytes()).buffer;
  }

  async blob(): Promise<Blob> {
    return new Blob([await this.bytes()], { type: this.#headers.get("content-type") ?? "" });
  }

  async formData(): Promise<FormData> {
    return parseForm(await this.bytes(), this.#headers.get("content-type") ?? "");
  }

  async text(): Promise<string> {
    return decodeUtf8(await this.bytes());
  }

  async json(): Promise<unknown> {
    // The error is made before any waiting, so that its stack has the author's line.
    const error = new SyntaxError();
    const text = await this.text();
    try {
      return parse(text);
    } catch (cause) {
      error.message = `the body is not JSON: ${(cause as Error).message}; it starts ${JSON.stringify(text.slice(0, 80))}`;
      throw error;
    }
  }
}
