// `node:fs` and `node:fs/promises`. Every operation is done at once, and only its result is handed over later.

import { Buffer } from "buffer/index.js";
import path from "path-browserify";
import { reportError } from "../loop.ts";
import { decodeUtf8, toBytes } from "../util.ts";
import * as files from "./files.ts";
import { absolute, attempt, failure, OpenFile, type Path, unlessMissing, withFile } from "./files.ts";

const constants = { F_OK: 0, R_OK: 4, W_OK: 2, X_OK: 1, COPYFILE_EXCL: 1 };
const descriptors = new Map<number, OpenFile>();

const optionsOf = (options: Any): Any => (typeof options === "string" ? { encoding: options } : (options ?? {}));
const positionOf = (position: Any): number | undefined => ((position ?? -1) < 0 ? undefined : Number(position));

function opened(fd: number): OpenFile {
  const open = descriptors.get(fd);
  if (!open) throw failure("EBADF", "use", `${fd}`);
  return open;
}

const withEither = <T>(file: Path | number, flags: unknown, use: (open: OpenFile) => T): T =>
  typeof file === "number" ? use(opened(file)) : withFile(file, flags, use);

class Kind {
  readonly #kind: string;

  constructor(kind: string) {
    this.#kind = kind;
  }

  isFile(): boolean {
    return this.#kind === "file";
  }

  isDirectory(): boolean {
    return this.#kind === "directory";
  }

  isSymbolicLink(): boolean {
    return this.#kind === "link";
  }
}

class Stats extends Kind {
  constructor([kind, size, atimeMs, mtimeMs, ctimeMs]: NativeStat) {
    super(kind);
    const [atime, mtime, ctime] = [atimeMs, mtimeMs, ctimeMs].map((time) => new Date(time));
    Object.assign(this, { size, atimeMs, mtimeMs, ctimeMs, atime, mtime, ctime });
  }
}

class Dirent extends Kind {
  readonly name: string;
  readonly parentPath: string;

  constructor(parentPath: string, name: string, kind: string) {
    super(kind);
    this.name = name;
    this.parentPath = parentPath;
  }
}

function stats(file: Path, options: Any, followsLinks: boolean): Stats | undefined {
  const stat = () => new Stats(files.stat(file, followsLinks));
  return options?.throwIfNoEntry === false ? unlessMissing(stat) : stat();
}

function entries(dir: string, isRecursive: boolean): Dirent[] {
  const listed = attempt("scandir", dir, natives.list).map(([name, kind]) => new Dirent(dir, name, kind));
  const inner = listed.filter((entry) => isRecursive && entry.isDirectory());
  return [...listed, ...inner.flatMap(({ name }) => entries(path.join(dir, name), true))];
}

/** Each of these is `NAMESync`, and also has a form with a promise and one with a callback. */
const byPath = {
  access(file: Path, mode = 0): void {
    files.stat(file);
    if (mode & constants.W_OK && !absolute(file).startsWith("/volume/")) throw failure("EACCES", "access", `${file}`);
  },

  readFile(file: Path | number, options?: Any): Buffer | string {
    const { encoding, flag = "r" } = optionsOf(options);
    const bytes = withEither(file, flag, (open) => open.readRest());
    if (/^utf-?8$/i.test(encoding)) return decodeUtf8(bytes, true);
    const buffer = Buffer.from(bytes.buffer, 0, bytes.length);
    return encoding ? buffer.toString(encoding) : buffer;
  },

  writeFile(file: Path | number, data: unknown, options?: Any): void {
    const { encoding, flag = "w" } = optionsOf(options);
    // Data of the wrong type must not cost the file what it held.
    const bytes = files.toData(data, encoding);
    withEither(file, flag, (open) => open.write(bytes));
  },

  appendFile: (file: Path | number, data: unknown, options?: Any): void =>
    byPath.writeFile(file, data, { flag: "a", ...optionsOf(options) }),

  copyFile(from: Path, to: Path, mode = 0): void {
    const flags = mode & constants.COPYFILE_EXCL ? "wx" : "w";
    if (files.stat(from)[0] === "directory") throw failure("EISDIR", "copyfile", absolute(from));
    if (absolute(from) === absolute(to) && flags === "w") return;
    const block = new Uint8Array(256 << 10);
    withFile(from, "r", (source) =>
      withFile(to, flags, (target) => {
        while (target.write(block.subarray(0, source.readInto(block))) > 0);
      }),
    );
  },

  stat: (file: Path, options?: Any) => stats(file, options, true),
  lstat: (file: Path, options?: Any) => stats(file, options, false),

  readdir(dir: Path, options?: Any): (Dirent | string)[] {
    const root = absolute(dir);
    const found = entries(root, Boolean(options?.recursive));
    if (options?.withFileTypes) return found;
    return found.map(({ parentPath, name }) => path.relative(root, path.join(parentPath, name)));
  },

  mkdir: (dir: Path, options?: Any): string | undefined =>
    options?.recursive ? files.makeDirectories(dir) : void attempt("mkdir", dir, natives.makeDirectory),

  mkdtemp(prefix: string): string {
    const dir = prefix + natives.randomBytes(3).toHex();
    byPath.mkdir(dir);
    return dir;
  },

  rename: (from: Path, to: Path): void => attempt("rename", from, (name) => natives.rename(name, absolute(to))),
  truncate: (file: Path, size = 0): void => withFile(file, "r+", (open) => open.resize(size)),
  unlink: (file: Path): void => attempt("unlink", file, natives.removeFile),
  rmdir: (dir: Path, options?: Any): void =>
    options?.recursive ? byPath.rm(dir, options) : attempt("rmdir", dir, natives.removeDirectory),

  rm(file: Path, options?: Any): void {
    const found = stats(file, { throwIfNoEntry: !options?.force }, false);
    if (found?.isDirectory()) {
      const dir = absolute(file);
      if (!options?.recursive) throw failure("EISDIR", "rm", dir);
      for (const { name } of entries(dir, false)) byPath.rm(path.join(dir, name), options);
      byPath.rmdir(dir);
    } else if (found) {
      byPath.unlink(file);
    }
  },
};

const byDescriptor = {
  openSync(file: Path, flags = "r"): number {
    const open = new OpenFile(file, flags);
    descriptors.set(open.id, open);
    return open.id;
  },

  closeSync(fd: number): void {
    opened(fd).close();
    descriptors.delete(fd);
  },

  readSync(fd: number, buffer: Any, ...rest: Any[]): number {
    const { offset = 0, length, position } = spanOf(rest);
    return opened(fd).readInto(
      toBytes(buffer)
        .subarray(offset)
        .subarray(0, length ?? undefined),
      positionOf(position),
    );
  },

  writeSync(fd: number, data: Any, ...rest: Any[]): number {
    if (typeof data === "string") return opened(fd).write(files.toData(data, rest[1]), positionOf(rest[0]));
    const { offset = 0, length, position } = spanOf(rest);
    return opened(fd).write(
      toBytes(data)
        .subarray(offset)
        .subarray(0, length ?? undefined),
      positionOf(position),
    );
  },

  fstatSync: (fd: number): Stats => new Stats(opened(fd).stat()),
  ftruncateSync: (fd: number, size = 0): void => opened(fd).resize(size),
};

/** Node takes these three one after another, or as one object. */
const spanOf = ([offset, length, position]: Any[]): Any =>
  typeof offset === "object" && offset ? offset : { offset: offset ?? 0, length, position };

class FileHandle {
  readonly fd: number;

  constructor(fd: number) {
    this.fd = fd;
  }

  read = async (buffer: Any, ...rest: Any[]) => ({
    bytesRead: byDescriptor.readSync(this.fd, buffer, ...rest),
    buffer,
  });
  write = async (buffer: Any, ...rest: Any[]) => ({
    bytesWritten: byDescriptor.writeSync(this.fd, buffer, ...rest),
    buffer,
  });
  readFile = async (options?: Any) => byPath.readFile(this.fd, options);
  writeFile = (data: unknown, options?: Any) => writeFile(this.fd, data, options);
  appendFile = this.writeFile;
  stat = async () => byDescriptor.fstatSync(this.fd);
  truncate = async (size?: number) => byDescriptor.ftruncateSync(this.fd, size);
  close = async () => void (descriptors.has(this.fd) && byDescriptor.closeSync(this.fd));
  [Symbol.asyncDispose] = this.close;
}

/** This form also takes data that comes in pieces, such as a response's body. */
async function writeFile(file: Path | number, data: unknown, options?: Any): Promise<void> {
  if (!files.isChunked(data)) return byPath.writeFile(file, data, options);
  const { encoding, flag = "w" } = optionsOf(options);
  const open = typeof file === "number" ? opened(file) : new OpenFile(file, flag);
  await open.writeAll(data, encoding).finally(() => typeof file === "number" || open.close());
}

export const promises: Any = { constants };
export const fs: Any = {
  ...byDescriptor,
  constants,
  promises,
  Stats,
  Dirent,
  existsSync: files.exists,
  openAsBlob: async (file: Path, options?: Any) => files.openBlob(file, options?.type),
};

for (const [name, operation] of Object.entries<Any>(byPath)) {
  const later = async (...args: unknown[]) => operation(...args);
  fs[`${name}Sync`] = operation;
  promises[name] = later;
  fs[name] = (...args: Any[]): void => {
    const callback = args.pop();
    if (typeof callback !== "function") throw new TypeError(`fs.${name} needs a callback; see node:fs/promises`);
    later(...args)
      .then((result) => callback(null, result), callback)
      .catch(reportError);
  };
}

Object.assign(promises, {
  writeFile,
  appendFile: (file: Path, data: unknown, options?: Any) => writeFile(file, data, { flag: "a", ...optionsOf(options) }),
  open: async (file: Path, flags?: string) => new FileHandle(byDescriptor.openSync(file, flags)),
});
