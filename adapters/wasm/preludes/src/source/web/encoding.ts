// `TextEncoder`, `TextDecoder` and their streams. The `encoding_rs` crate does the decoding.

import { exposeClasses, toBytes, toText } from "../util.ts";
import { TransformStream } from "./streams.ts";

export class TextEncoder {
  get encoding(): string {
    return "utf-8";
  }

  encode(text: unknown = ""): Bytes {
    return natives.encodeUtf8(toText(text));
  }

  encodeInto(text: unknown, target: Uint8Array): { read: number; written: number } {
    if (!(target instanceof Uint8Array)) throw new TypeError("encodeInto writes to a Uint8Array");
    // No more units than there are bytes can fit, and one more keeps the last pair whole.
    const bytes = this.encode(`${text}`.slice(0, target.length + 1));
    let written = Math.min(bytes.length, target.length);
    while ((bytes[written] & 0xc0) === 0x80) written--;
    let read = 0;
    for (let index = 0; index < written; index++) {
      if ((bytes[index] & 0xc0) !== 0x80) read += bytes[index] >= 0xf0 ? 2 : 1;
    }
    if (written > 0) target.set(bytes.subarray(0, written));
    return { read, written };
  }
}

export class TextDecoder {
  readonly #encoding: string;
  readonly #fatal: boolean;
  readonly #ignoreBOM: boolean;
  /** The state between the pieces of one text. */
  #decoder: unknown;

  constructor(label: unknown = "utf-8", options?: Any) {
    const name = natives.encodingName(toText(label));
    if (!name) throw new RangeError(`the encoding "${label}" is not supported`);
    this.#encoding = name;
    this.#fatal = Boolean(options?.fatal);
    this.#ignoreBOM = Boolean(options?.ignoreBOM);
  }

  get encoding(): string {
    return this.#encoding;
  }

  get fatal(): boolean {
    return this.#fatal;
  }

  get ignoreBOM(): boolean {
    return this.#ignoreBOM;
  }

  decode(input: unknown = new Uint8Array(), options?: Any): string {
    const isLast = !options?.stream;
    const bytes = toBytes(input);
    const decoder = this.#decoder ?? natives.newDecoder(this.#encoding, this.#ignoreBOM);
    this.#decoder = isLast ? undefined : decoder;
    const text = natives.decode(decoder, bytes, isLast, this.#fatal);
    if (text === undefined) throw new TypeError(`the data is not valid ${this.#encoding}`);
    return text;
  }
}

/** A pair of streams, with `convert` between them. It is called with no chunk at the end. */
class Converter {
  readonly readable: unknown;
  readonly writable: unknown;

  constructor(convert: (...chunk: unknown[]) => { length: number }) {
    const pass = (controller: Any, output: { length: number }) => output.length > 0 && controller.enqueue(output);
    const { readable, writable } = new TransformStream({
      transform: (chunk, controller) => void pass(controller, convert(chunk)),
      flush: (controller) => void pass(controller, convert()),
    });
    this.readable = readable;
    this.writable = writable;
  }
}

class TextEncoderStream extends Converter {
  readonly encoding = "utf-8";

  constructor() {
    // The first half of a pair waits for the next chunk.
    let held = "";
    super((...chunk) => {
      const text = chunk.length > 0 ? `${held}${chunk[0]}` : held;
      held = chunk.length > 0 && /[\ud800-\udbff]/.test(text.slice(-1)) ? text.slice(-1) : "";
      return natives.encodeUtf8(toText(text.slice(0, text.length - held.length)));
    });
  }
}

class TextDecoderStream extends Converter {
  readonly encoding: string;
  readonly fatal: boolean;
  readonly ignoreBOM: boolean;

  constructor(label?: unknown, options?: Any) {
    const decoder = new TextDecoder(label, options);
    super((...chunk) => (chunk.length > 0 ? decoder.decode(toBytes(chunk[0]), { stream: true }) : decoder.decode()));
    this.encoding = decoder.encoding;
    this.fatal = decoder.fatal;
    this.ignoreBOM = decoder.ignoreBOM;
  }
}

exposeClasses({ TextEncoder, TextDecoder, TextEncoderStream, TextDecoderStream });
