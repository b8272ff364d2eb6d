// `node:crypto`: hashes, HMAC and random values.

import { Buffer } from "buffer/index.js";
import { toBytes } from "../util.ts";
import { crypto, isEqual, randomBytes } from "../web/crypto.ts";
import { toData } from "./files.ts";

class Hash {
  #state: unknown;

  constructor(algorithm: string, key?: Uint8Array) {
    this.#state = natives.newHash(algorithm.toLowerCase().replace("-", ""), key);
    if (!this.#state) throw new Error(`${algorithm} is not supported; there are md5, sha1, sha256, sha384 and sha512`);
  }

  #unfinished(): unknown {
    if (!this.#state) throw new Error("Digest already called");
    return this.#state;
  }

  update(data: unknown, encoding?: string): this {
    natives.updateHash(this.#unfinished(), toData(data, encoding));
    return this;
  }

  digest(encoding?: string): Buffer | string {
    const digest = Buffer.from(natives.finishHash(this.#unfinished()));
    this.#state = undefined;
    return encoding ? digest.toString(encoding) : digest;
  }
}

export const cryptoModule = {
  ...crypto,
  webcrypto: crypto,
  createHash: (algorithm: string): Hash => new Hash(algorithm),
  createHmac: (algorithm: string, key: unknown): Hash => new Hash(algorithm, toData(key)),

  randomBytes(length: number, callback?: (error: null, bytes: Buffer) => void): Buffer | undefined {
    const bytes = Buffer.from(randomBytes(length).buffer);
    return callback ? void queueMicrotask(() => callback(null, bytes)) : bytes;
  },

  timingSafeEqual(first: unknown, second: unknown): boolean {
    const [a, b] = [first, second].map(toBytes);
    if (a.length !== b.length) throw new RangeError("Input buffers must have the same byte length");
    return isEqual(a, b);
  },
};
