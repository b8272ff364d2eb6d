// The parts of `node:util` and `node:os` that libraries ask for as they start.

import { setTimeout } from "../loop.ts";
import { TextDecoder, TextEncoder } from "../web/encoding.ts";

export const util = {
  TextDecoder,
  TextEncoder,
  deprecate: (original: unknown): unknown => original,

  inherits(child: Any, parent: Any): void {
    Object.setPrototypeOf(child.prototype, parent.prototype);
    child.super_ = parent;
  },

  promisify(original: Any): unknown {
    if (original === setTimeout) return (delay: number) => new Promise((done) => setTimeout(done, delay));
    return function (this: unknown, ...args: unknown[]): Promise<unknown> {
      return new Promise((resolve, reject) => {
        original.call(this, ...args, (error: unknown, value: unknown) => (error ? reject(error) : resolve(value)));
      });
    };
  },
};

export const os = {
  EOL: "\n",
  homedir: (): string => "/",
  platform: (): string => "wasi",
  tmpdir: (): string => "/volume/tmp",
};
