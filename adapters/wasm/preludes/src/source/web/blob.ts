// `Blob` and `File`. A blob may stand for a file on a mount, which is then read only as it is needed.

import { concat, decodeUtf8, exposeClasses, isBuffer, isObject, toBytes, toText } from "../util.ts";
import { byteStream, type Stream } from "./streams.ts";

/** A run of bytes, in memory or elsewhere. */
export interface Part {
  size: number;
  /** Gives a copy of the bytes from `start` up to `end`. */
  read(start: number, end: number): Bytes;
}

const CHUNK = 256 << 10;

const inMemory = (bytes: Bytes): Part => ({ size: bytes.length, read: (start, end) => bytes.slice(start, end) });

export let blobOf: (parts: Part[], type?: string) => Blob;
/** Reads a blob in pieces of a bounded size. */
export let chunksOf: (blob: Blob) => Generator<Bytes, undefined>;

export class Blob {
  #parts: Part[];
  readonly #type: string;

  static {
    blobOf = (parts, type) => {
      const blob = new Blob([], { type });
      blob.#parts = parts;
      return blob;
    };
    chunksOf = function* (blob): Generator<Bytes, undefined> {
      for (const { size, read } of blob.#parts) {
        for (let start = 0; start < size; start += CHUNK) yield read(start, Math.min(size, start + CHUNK));
      }
    };
  }

  constructor(parts: Any = [], options?: Any) {
    if (!isObject(parts)) throw new TypeError("a Blob is made from a list of parts");
    this.#parts = [...parts].flatMap((part) => {
      if (part instanceof Blob) return part.#parts;
      return inMemory(isBuffer(part) ? toBytes(part).slice() : natives.encodeUtf8(toText(part)));
    });
    const type = `${options?.type ?? ""}`;
    this.#type = /^[ -~]*$/.test(type) ? type.toLowerCase() : "";
  }

  get size(): number {
    return this.#parts.reduce((sum, part) => sum + part.size, 0);
  }

  get type(): string {
    return this.#type;
  }

  slice(start = 0, end = this.size, type = ""): Blob {
    const place = (index: number) => (index < 0 ? Math.max(0, this.size + index) : index);
    const [first, last] = [start, end].map((index) => place(Math.trunc(index) || 0));
    let offset = 0;
    const parts = this.#parts.map(({ size, read }): Part => {
      const skipped = Math.max(0, first - offset);
      const kept = Math.max(0, Math.min(size, last - offset) - skipped);
      offset += size;
      return { size: kept, read: (from, to) => read(from + skipped, to + skipped) };
    });
    return blobOf(parts, type);
  }

  stream(): Stream {
    const chunks = chunksOf(this);
    return byteStream(() => chunks.next().value);
  }

  async bytes(): Promise<Bytes> {
    return concat([...chunksOf(this)]);
  }

  async arrayBuffer(): Promise<ArrayBuffer> {
    return (await this.bytes()).buffer;
  }

  async text(): Promise<string> {
    return decodeUtf8(await this.bytes());
  }
}

export class File extends Blob {
  readonly name: string;
  readonly lastModified: number;

  constructor(parts: Any, name: unknown, options?: Any) {
    super(parts, options);
    this.name = toText(name);
    this.lastModified = Number(options?.lastModified ?? Date.now());
  }
}

exposeClasses({ Blob, File });
