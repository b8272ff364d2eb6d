// `FormData`, and its form as `multipart/form-data`.

import { Buffer } from "buffer/index.js";
import { decodeUtf8, exposeClasses, makeIterable, replacePair, toText } from "../util.ts";
import { Blob, File } from "./blob.ts";

type Entry = [string, string | File];

function entry(name: unknown, value: unknown, filename: unknown): Entry {
  if (!(value instanceof Blob)) return [toText(name), toText(value)];
  if (value instanceof File && filename === undefined) return [toText(name), value];
  return [toText(name), new File([value], filename ?? "blob", { type: value.type })];
}

export class FormData {
  #entries: Entry[] = [];

  append(name: string, value: unknown, filename?: string): void {
    this.#entries.push(entry(name, value, filename));
  }

  set(name: string, value: unknown, filename?: string): void {
    this.#entries = replacePair(this.#entries, entry(name, value, filename));
  }

  delete(name: string): void {
    this.#entries = this.#entries.filter(([other]) => other !== toText(name));
  }

  getAll(name: string): Entry[1][] {
    return this.#entries.filter(([other]) => other === toText(name)).map(([, value]) => value);
  }

  get(name: string): Entry[1] | null {
    return this.getAll(name)[0] ?? null;
  }

  has(name: string): boolean {
    return this.get(name) !== null;
  }

  *entries(): Generator<Entry> {
    for (let index = 0; index < this.#entries.length; index++) yield [...this.#entries[index]];
  }
}

const withCrlf = (text: string): string => text.replace(/\r\n?|\n/g, "\r\n");
/** A name stays within its quotes and its line. */
const quote = (name: string): string => `"${name.replace(/["\r\n]/g, encodeURIComponent)}"`;
const unquote = (name: string): string => name.replace(/%(22|0D|0A)/gi, decodeURIComponent);

/** The blob refers to the form's files, and does not copy them. Its type has the boundary. */
export function toMultipart(form: FormData): Blob {
  const boundary = `witling-${natives.randomBytes(16).toHex()}`;
  const parts = [...form.entries()].flatMap(([name, value]) => {
    const head = `--${boundary}\r\nContent-Disposition: form-data; name=${quote(withCrlf(name))}`;
    if (typeof value === "string") return [`${head}\r\n\r\n${withCrlf(value)}\r\n`];
    const type = value.type || "application/octet-stream";
    return [`${head}; filename=${quote(value.name)}\r\nContent-Type: ${type}\r\n\r\n`, value, "\r\n"];
  });
  return new Blob([...parts, `--${boundary}--\r\n`], { type: `multipart/form-data; boundary=${boundary}` });
}

/** Reads a body whose content type is `type`. */
export function parseForm(bytes: Bytes, type: string): FormData {
  const form = new FormData();
  if (/^application\/x-www-form-urlencoded\b/i.test(type)) {
    for (const [name, value] of natives.parseQuery(decodeUtf8(bytes, true))) form.append(name, value);
    return form;
  }
  const boundary = /^multipart\/form-data\b.*;\s*boundary="?([^";]+)/i.exec(type)?.[1];
  if (!boundary) throw new TypeError(`a body of the type "${type}" is not a form`);
  const body = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  const find = (text: string, from: number): number => {
    const index = body.indexOf(text, from);
    if (index < 0) throw new TypeError("the form is cut short");
    return index;
  };
  let start = find(`--${boundary}`, 0) + boundary.length + 2;
  while (body.toString("latin1", start, start + 2) !== "--") {
    const headEnd = find("\r\n\r\n", start);
    const end = find(`\r\n--${boundary}`, headEnd + 4);
    const head = decodeUtf8(bytes.subarray(start, headEnd));
    const [name, filename] = ["name", "filename"].map((key) => new RegExp(`; ?${key}="([^"]*)"`, "i").exec(head)?.[1]);
    if (name === undefined) throw new TypeError("a part of the form has no name");
    const content = bytes.subarray(headEnd + 4, end);
    const partType = /^content-type:\s*(.*)$/im.exec(head)?.[1] ?? "text/plain";
    if (filename === undefined) form.append(unquote(name), decodeUtf8(content, true));
    else form.append(unquote(name), new File([content], unquote(filename), { type: partType }));
    start = end + boundary.length + 4;
  }
  return form;
}

makeIterable(FormData);
exposeClasses({ FormData });
