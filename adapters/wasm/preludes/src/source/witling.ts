// The module "witling". `host/templates/typescript/witling.d.ts` describes it to authors.

import path from "path-browserify";
import { ToolError, tools } from "./gateway.ts";
import * as files from "./node/files.ts";
import { absolute, attempt, makeDirectories, OpenFile, type Path, withFile } from "./node/files.ts";
import { decodeUtf8, isObject, toBytes, toText } from "./util.ts";
import { Blob, chunksOf } from "./web/blob.ts";
import { Body, contentOf } from "./web/body.ts";

/** What `tool` makes. It stays a function, so that the package's other code can call it. */
export const definitions = new WeakMap<object, Any>();

function tool(definition: Any): unknown {
  if (typeof definition?.run !== "function") throw new TypeError("tool() takes an object with a function `run`");
  const known = ["description", "input", "output", "run", "title", "annotations"];
  const unknown = Object.keys(definition).find((key) => !known.includes(key));
  if (unknown) throw new TypeError(`tool() has no option \`${unknown}\`; there are ${known.join(", ")}`);
  const run = (...args: unknown[]): unknown => definition.run(...args);
  definitions.set(run, definition);
  return run;
}

/** A value, and what the model is shown beside it. */
export class Answer {
  readonly value: unknown;
  readonly content: [kind: "text" | "image-file" | "image", data: string | Bytes][] = [];

  constructor(value: unknown) {
    this.value = value;
  }

  withText(text: string): this {
    this.content.push(["text", toText(text)]);
    return this;
  }

  withImageFile(file: Path): this {
    this.content.push(["image-file", absolute(file)]);
    return this;
  }

  withImage(bytes: unknown): this {
    this.content.push(["image", toBytes(bytes).slice()]);
    return this;
  }
}

function withFolder(file: Path): string {
  const name = absolute(file);
  makeDirectories(path.dirname(name));
  return name;
}

function write(file: Path, data: unknown): void {
  const bytes = files.toData(data);
  withFile(withFolder(file), "w", (open) => open.write(bytes));
}

async function* piecesOf(body: Body): AsyncGenerator<Bytes> {
  const chunks = contentOf(body)?.take();
  try {
    for (let chunk = await chunks?.next(); chunk; chunk = await chunks?.next()) yield chunk;
  } finally {
    chunks?.cancel?.();
  }
}

/** Writes under another name, so that a transfer that breaks off leaves the file as it was. */
async function writeStream(file: Path, source: unknown): Promise<number> {
  const pieces = source instanceof Body ? piecesOf(source) : source instanceof Blob ? chunksOf(source) : source;
  if (!isObject(pieces) || !files.isChunked(pieces))
    throw new TypeError("writeStream takes a Response, a Blob or a stream");
  const name = withFolder(file);
  // The host deletes a file with this ending, if its call ends first.
  const partial = path.join(name, "..", `.${natives.randomBytes(8).toHex()}.witling-partial`);
  const open = new OpenFile(partial, "wx");
  try {
    const size = await open.writeAll(pieces).finally(() => open.close());
    attempt("rename", name, () => natives.rename(partial, name));
    return size;
  } catch (error) {
    attempt("unlink", partial, natives.removeFile);
    throw error;
  }
}

const readBytes = (file: Path): Bytes => withFile(file, "r", (open) => open.readRest());

const fs = {
  readBytes,
  readText: (file: Path): string => decodeUtf8(readBytes(file)),
  writeBytes: (file: Path, bytes: unknown): void => write(file, toBytes(bytes)),
  writeText: (file: Path, text: string): void => write(file, text),
  writeStream,
  openBlob: files.openBlob,
  exists: files.exists,
};

export const witling = { answer: (value: unknown): Answer => new Answer(value), fs, tool, tools, ToolError };
