// `crypto`: random values, and `subtle` for digests and HMAC.

import { expose, exposeClasses, toBytes } from "../util.ts";

const HASHES = ["SHA-1", "SHA-256", "SHA-384", "SHA-512"];
const secrets = new WeakMap<CryptoKey, Bytes>();

const nameOf = (algorithm: Any): string => `${algorithm?.name ?? algorithm}`.toUpperCase();

function unsupported(what: string): DOMException {
  return new DOMException(`${what} is not supported; there are only SHA digests and HMAC`, "NotSupportedError");
}

function hashName(algorithm: unknown): string {
  if (!HASHES.includes(nameOf(algorithm))) throw unsupported(nameOf(algorithm));
  return nameOf(algorithm);
}

function checkHmac(algorithm: unknown): void {
  if (nameOf(algorithm) !== "HMAC") throw unsupported(nameOf(algorithm));
}

function hash(name: string, key: Bytes | undefined, data: unknown): Bytes {
  const state = natives.newHash(name.replace("-", "").toLowerCase(), key);
  natives.updateHash(state, toBytes(data));
  return natives.finishHash(state);
}

/** The time that this takes does not depend on where the bytes differ. */
export const isEqual = (a: Uint8Array, b: Uint8Array): boolean =>
  a.length === b.length && a.reduce((difference, byte, index) => difference | (byte ^ b[index]), 0) === 0;

class CryptoKey {
  readonly type = "secret";
  readonly algorithm: { name: string; hash: { name: string }; length: number };
  readonly extractable: boolean;
  readonly usages: string[];

  constructor(secret: Bytes, algorithm: Any, extractable: boolean, usages: string[]) {
    checkHmac(algorithm);
    this.algorithm = { name: "HMAC", hash: { name: hashName(algorithm.hash) }, length: 8 * secret.length };
    if (secret.length === 0 || (algorithm.length ?? this.algorithm.length) !== this.algorithm.length) {
      throw new DOMException("the key is empty, or is not of the given length", "DataError");
    }
    if (usages.length === 0 || usages.some((usage) => usage !== "sign" && usage !== "verify")) {
      throw new DOMException('an HMAC key is used to "sign" or to "verify"', "SyntaxError");
    }
    this.extractable = Boolean(extractable);
    this.usages = [...usages];
    secrets.set(this, secret);
  }
}

function hmac(usage: string, algorithm: unknown, key: CryptoKey, data: unknown): Bytes {
  checkHmac(algorithm);
  if (!secrets.has(key)) throw new TypeError("the key must come from importKey or generateKey");
  if (!key.usages.includes(usage)) throw new DOMException(`the key may not be used to ${usage}`, "InvalidAccessError");
  return hash(key.algorithm.hash.name, secrets.get(key), data);
}

const subtle = {
  digest: async (algorithm: unknown, data: unknown): Promise<ArrayBuffer> =>
    hash(hashName(algorithm), undefined, data).buffer,
  sign: async (algorithm: unknown, key: CryptoKey, data: unknown): Promise<ArrayBuffer> =>
    hmac("sign", algorithm, key, data).buffer,
  verify: async (algorithm: unknown, key: CryptoKey, signature: unknown, data: unknown): Promise<boolean> =>
    isEqual(hmac("verify", algorithm, key, data), toBytes(signature)),

  async importKey(
    format: string,
    key: Any,
    algorithm: Any,
    extractable: boolean,
    usages: string[],
  ): Promise<CryptoKey> {
    checkHmac(algorithm);
    if (format !== "raw" && (format !== "jwk" || key.kty !== "oct")) throw unsupported(`this ${format} key`);
    const secret = format === "raw" ? toBytes(key).slice() : Uint8Array.fromBase64(key.k, { alphabet: "base64url" });
    return new CryptoKey(secret, algorithm, extractable, usages);
  },

  async generateKey(algorithm: Any, extractable: boolean, usages: string[]): Promise<CryptoKey> {
    checkHmac(algorithm);
    const bits = algorithm.length ?? (HASHES.indexOf(hashName(algorithm.hash)) < 2 ? 512 : 1024);
    return new CryptoKey(randomBytes(Math.ceil(bits / 8)), algorithm, extractable, usages);
  },

  async exportKey(format: string, key: CryptoKey): Promise<unknown> {
    if (!key.extractable) throw new DOMException("the key is not extractable", "InvalidAccessError");
    const secret = (secrets.get(key) as Bytes).slice();
    if (format === "raw") return secret.buffer;
    if (format !== "jwk") throw unsupported(`the format ${format}`);
    const k = secret.toBase64({ alphabet: "base64url", omitPadding: true });
    return { kty: "oct", k, alg: key.algorithm.hash.name.replace("SHA-", "HS"), key_ops: key.usages, ext: true };
  },
};

const MAX_RANDOM = 65536;

export function randomBytes(length: number): Bytes {
  const bytes = new Uint8Array(length);
  for (let start = 0; start < length; start += MAX_RANDOM) {
    bytes.set(natives.randomBytes(Math.min(MAX_RANDOM, length - start)), start);
  }
  return bytes;
}

export const crypto = {
  subtle,

  getRandomValues(array: Any): unknown {
    if (!/^(Big)?(Int|Uint)/.test(array?.[Symbol.toStringTag])) {
      throw new DOMException("getRandomValues takes an array of integers", "TypeMismatchError");
    }
    if (array.byteLength > MAX_RANDOM) {
      throw new DOMException(`getRandomValues gives at most ${MAX_RANDOM} bytes`, "QuotaExceededError");
    }
    toBytes(array).set(natives.randomBytes(array.byteLength));
    return array;
  },

  randomUUID(): string {
    const bytes = natives.randomBytes(16);
    bytes[6] = (bytes[6] & 0x0f) | 0x40;
    bytes[8] = (bytes[8] & 0x3f) | 0x80;
    return bytes.toHex().replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
  },
};

expose({ crypto });
exposeClasses({ CryptoKey });
