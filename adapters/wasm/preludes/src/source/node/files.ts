// Files on the call's mounts, with Node's errors. Both `fs` modules are built on this.

import { Buffer } from "buffer/index.js";
import path from "path-browserify";
import { isBuffer, isObject, toBytes } from "../util.ts";
import { type Blob, blobOf } from "../web/blob.ts";
import { URL } from "../web/url.ts";
import { fileURLToPath } from "./url.ts";

export type Path = string | URL | Uint8Array;

const REASONS: Record<string, string> = {
  EACCES: "permission denied",
  EBADF: "bad file descriptor",
  EEXIST: "file already exists",
  EINVAL: "invalid argument",
  EISDIR: "illegal operation on a directory",
  ELOOP: "too many symbolic links encountered",
  EMFILE: "too many open files",
  ENAMETOOLONG: "name too long",
  ENOENT: "no such file or directory",
  ENOSPC: "the call's write budget is spent, or the volume is full",
  ENOTDIR: "not a directory",
  ENOTEMPTY: "directory not empty",
  EPERM: "operation not permitted, as on a read-only mount",
  EXDEV: "the paths are on different mounts",
};

/** There is no working directory, so a relative path starts at the root, where no file is. */
export function absolute(given: Path): string {
  if (given instanceof URL) return fileURLToPath(given);
  if (typeof given === "string") return path.resolve(given.toWellFormed());
  if (given instanceof Uint8Array) return path.resolve(Buffer.from(given).toString());
  throw new TypeError(`a path must be a string, and not ${given === null ? "null" : typeof given}`);
}

function offMounts(file: string): string {
  if (file.startsWith("/volume/data")) return "this package was not granted /volume/data";
  return `a path must be under ${natives.mounts().join(" or ").replace("/package", "/package (the assets, read-only)")}`;
}

export function failure(code: string, syscall: string, file: string): Error {
  const isOutside = code === "ENOMOUNT";
  const reason = isOutside ? offMounts(file) : (REASONS[code] ?? "i/o error");
  const known = isOutside ? "ENOENT" : code;
  return Object.assign(new Error(`${known}: ${reason}, ${syscall} '${file}'`), { code: known, syscall, path: file });
}

/** Runs one of the engine's functions for files. */
export function attempt<T>(syscall: string, given: Path, step: (file: string) => T): T {
  const file = absolute(given);
  try {
    return step(file);
  } catch (error) {
    const { message } = error as Error;
    throw /^E[A-Z]+$/.test(message) ? failure(message, syscall, file) : error;
  }
}

/** Gives nothing in place of the error `ENOENT`. */
export function unlessMissing<T>(step: () => T): T | undefined {
  try {
    return step();
  } catch (error) {
    if ((error as Any).code !== "ENOENT") throw error;
  }
}

export const stat = (file: Path, followsLinks = true): NativeStat =>
  attempt(followsLinks ? "stat" : "lstat", file, (name) => natives.stat(name, followsLinks));

export function exists(file: Path): boolean {
  try {
    return Boolean(stat(file));
  } catch {
    return false;
  }
}

/** Makes a folder and those above it, and gives the first that was missing. */
export function makeDirectories(dir: Path): string | undefined {
  const name = absolute(dir);
  if (unlessMissing(() => stat(name))?.[0] === "directory") return undefined;
  const first = makeDirectories(path.dirname(name));
  attempt("mkdir", name, natives.makeDirectory);
  return first ?? name;
}

export function toData(data: Any, encoding?: string | null): Uint8Array {
  if (isBuffer(data)) return toBytes(data);
  if (typeof data !== "string") throw new TypeError(`only text or bytes can be written, and not ${typeof data}`);
  return /^utf-?8$/i.test(encoding ?? "utf8")
    ? natives.encodeUtf8(data.toWellFormed())
    : Buffer.from(data, encoding as string);
}

/** The most that the host reads at once. */
const BLOCK = 1 << 20;

export class OpenFile {
  readonly id: number;
  readonly #path: string;
  readonly #appends: boolean;
  #position = 0;

  constructor(file: Path, flags: unknown) {
    if (typeof flags !== "string" || !/^(r|[wa]x?)\+?$/.test(flags)) {
      throw new TypeError(`${flags} is not a way to open a file; use a text such as "r", "w" or "a"`);
    }
    this.#path = absolute(file);
    this.#appends = flags.startsWith("a");
    this.id = attempt("open", file, (name) => natives.open(name, flags));
  }

  stat(): NativeStat {
    return attempt("fstat", this.#path, () => natives.statOpen(this.id));
  }

  /** Fills `target` as far as the file goes, and tells how far that was. */
  readInto(target: Uint8Array, at?: number): number {
    const start = at ?? this.#position;
    let done = 0;
    while (done < target.length) {
      const length = Math.min(BLOCK, target.length - done);
      const block = attempt("read", this.#path, () => natives.read(this.id, length, start + done));
      if (block.length === 0) break;
      target.set(block, done);
      done += block.length;
    }
    if (at === undefined) this.#position += done;
    return done;
  }

  readRest(): Bytes {
    const [kind, size] = this.stat();
    if (kind === "directory") throw failure("EISDIR", "read", this.#path);
    const bytes = new Uint8Array(Math.max(0, size - this.#position));
    return bytes.subarray(0, this.readInto(bytes));
  }

  write(bytes: Uint8Array, at?: number): number {
    const start = this.#appends ? this.stat()[1] : (at ?? this.#position);
    attempt("write", this.#path, () => natives.write(this.id, bytes, start));
    if (at === undefined) this.#position = start + bytes.length;
    return bytes.length;
  }

  /** Writes pieces as they come, so that they are never all in memory. */
  async writeAll(chunks: Any, encoding?: string): Promise<number> {
    let size = 0;
    for await (const chunk of chunks) size += this.write(toData(chunk, encoding));
    return size;
  }

  resize(size: number): void {
    attempt("ftruncate", this.#path, () => natives.resize(this.id, size));
  }

  close(): void {
    natives.close(this.id);
  }
}

export function withFile<T>(file: Path, flags: unknown, use: (open: OpenFile) => T): T {
  const open = new OpenFile(file, flags);
  try {
    return use(open);
  } finally {
    open.close();
  }
}

export const isChunked = (data: unknown): boolean =>
  isObject(data) && !isBuffer(data) && (Symbol.asyncIterator in data || Symbol.iterator in data);

/** A blob that reads the file only as it is itself read. */
export function openBlob(file: Path, type?: string): Blob {
  const [kind, size] = stat(file);
  if (kind === "directory") throw failure("EISDIR", "open", absolute(file));
  const read = (start: number, end: number): Bytes =>
    withFile(file, "r", (open) => {
      const bytes = new Uint8Array(end - start);
      if (open.stat()[1] === size && open.readInto(bytes, start) === bytes.length) return bytes;
      throw new DOMException(`${file} changed after its blob was made`, "NotReadableError");
    });
  return blobOf([{ size, read }], type);
}
