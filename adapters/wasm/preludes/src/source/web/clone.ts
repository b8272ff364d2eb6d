// `structuredClone`.

import { expose, isObject } from "../util.ts";
import { Blob } from "./blob.ts";

const ERRORS: Any = { EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError };
const BOXED = ["Boolean", "Number", "String", "BigInt"];

const tagOf = (value: unknown): string => Object.prototype.toString.call(value).slice(8, -1);
const refusal = (what: string) => new DOMException(`${what} could not be cloned`, "DataCloneError");

function clone(value: Any, seen: Map<unknown, Any>): Any {
  if (typeof value === "function" || typeof value === "symbol") throw refusal(`a ${typeof value}`);
  if (!isObject(value)) return value;
  if (seen.has(value)) return seen.get(value);
  // The copy is known before it is filled, because its members may refer to it.
  const copy = shell(value, seen);
  seen.set(value, copy);
  if (value instanceof Map) {
    for (const [key, member] of [...value]) copy.set(clone(key, seen), clone(member, seen));
  } else if (value instanceof Set) {
    for (const member of [...value]) copy.add(clone(member, seen));
  } else if (value instanceof Error) {
    for (const key of ["stack", "cause"]) if (key in value) define(copy, key, clone((value as Any)[key], seen), false);
  } else if (["Object", "Array"].includes(tagOf(value))) {
    for (const key of Object.keys(value)) define(copy, key, clone(value[key], seen), true);
  }
  return copy;
}

/** Assigning would let a key named `__proto__` change the copy's prototype. */
function define(object: object, key: string, value: unknown, enumerable: boolean): void {
  Object.defineProperty(object, key, { value, enumerable, writable: true, configurable: true });
}

/** A copy of `value` that lacks only its members. */
function shell(value: Any, seen: Map<unknown, Any>): Any {
  const tag = tagOf(value);
  if (tag === "Object") return {};
  if (tag === "Array") return new Array(value.length);
  if (BOXED.includes(tag)) return Object(value.valueOf());
  if (value instanceof Map) return new Map();
  if (value instanceof Set) return new Set();
  if (value instanceof Date) return new Date(value.getTime());
  if (value instanceof RegExp) return new RegExp(value.source, value.flags);
  if (value instanceof DOMException) return new DOMException(value.message, value.name);
  if (value instanceof Error) return new (ERRORS[value.name] ?? Error)(value.message);
  if (value instanceof Blob) return value;
  if (value instanceof ArrayBuffer && !value.detached) return value.slice();
  if (!ArrayBuffer.isView(value)) throw refusal(`a ${tag}`);
  const length = (value as Any).length ?? value.byteLength;
  return new (globalThis as Any)[tag](clone(value.buffer, seen), value.byteOffset, length);
}

function structuredClone(value: unknown, options?: Any): unknown {
  const transferred = [...(options?.transfer ?? [])];
  if (!transferred.every((buffer) => buffer instanceof ArrayBuffer)) throw refusal("what is transferred");
  const copy = clone(value, new Map());
  for (const buffer of transferred) buffer.transfer(0);
  return copy;
}

expose({ structuredClone });
