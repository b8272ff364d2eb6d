// `Buffer`. The `buffer` package has the class, and the engine does its commonest conversions far faster.

import buffer from "buffer/index.js";
import { decodeUtf8, expose } from "../util.ts";
import { Blob, File } from "../web/blob.ts";

const Buffer: Any = buffer.Buffer;
const { from, isEncoding, byteLength } = Buffer;
const toText = Buffer.prototype.toString;

const nameOf = (encoding: unknown): string => `${encoding ?? "utf8"}`.toLowerCase().replace("-", "");
const wrap = (bytes: Bytes): unknown => from(bytes.buffer, bytes.byteOffset, bytes.length);

/** Node skips whatever is not of either alphabet, stops at the padding, and ignores a last lone digit. */
function fromBase64(text: string): Bytes {
  const digits = text
    .split("=", 1)[0]
    .replaceAll("-", "+")
    .replaceAll("_", "/")
    .replace(/[^A-Za-z0-9+/]+/g, "");
  return Uint8Array.fromBase64(digits.length % 4 === 1 ? digits.slice(0, -1) : digits);
}

Buffer.from = (value: unknown, encoding?: unknown, length?: number): unknown => {
  const name = typeof value === "string" && nameOf(encoding);
  if (name === "utf8") return wrap(natives.encodeUtf8((value as string).toWellFormed()));
  if (name === "base64" || name === "base64url") return wrap(fromBase64(value as string));
  return from(value, encoding, length);
};

Buffer.isEncoding = (encoding: unknown): boolean => isEncoding(encoding) || nameOf(encoding) === "base64url";
Buffer.byteLength = (value: unknown, encoding?: unknown): number =>
  typeof value === "string" && /^(utf8|base64)/.test(nameOf(encoding))
    ? Buffer.from(value, encoding).length
    : byteLength(value, encoding);

Buffer.prototype.toString = function (this: Bytes, encoding?: unknown, start = 0, end = this.length): string {
  const bytes = new Uint8Array(this.buffer, this.byteOffset, this.length).subarray(
    Math.max(0, start),
    Math.max(0, end),
  );
  switch (nameOf(encoding)) {
    case "utf8":
      return decodeUtf8(bytes, true);
    case "hex":
      return bytes.toHex();
    case "base64":
      return bytes.toBase64();
    case "base64url":
      return bytes.toBase64({ alphabet: "base64url", omitPadding: true });
    default:
      return toText.call(this, encoding, start, end);
  }
};

const { atob, btoa } = globalThis as Any;
export const bufferModule = { Buffer, Blob, File, atob, btoa };

expose({ Buffer });
