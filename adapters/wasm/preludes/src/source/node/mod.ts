// The modules of Node that a package may import. The bundler's `BUILT_IN` has the same names.

import events from "events";
import path from "path-browserify";
import { setTimeout, timerFunctions } from "../loop.ts";
import { bufferModule } from "./buffer.ts";
import { cryptoModule } from "./crypto.ts";
import { fs, promises } from "./fs.ts";
import { process } from "./process.ts";
import * as url from "./url.ts";
import { os, util } from "./util.ts";

function sleep(delay: number, value?: unknown, options?: Any): Promise<unknown> {
  return new Promise((resolve, reject) => {
    options?.signal?.throwIfAborted();
    const timer = setTimeout(resolve, delay, value);
    options?.signal?.addEventListener("abort", () => {
      timer.close();
      reject(options.signal.reason);
    });
  });
}

export const nodeModules: Record<string, unknown> = {
  "node:buffer": bufferModule,
  "node:crypto": cryptoModule,
  "node:events": events,
  "node:fs": fs,
  "node:fs/promises": promises,
  "node:os": os,
  "node:path": path,
  "node:path/posix": path,
  "node:process": process,
  "node:timers": timerFunctions,
  "node:timers/promises": { setTimeout: sleep, setImmediate: (value?: unknown) => sleep(0, value) },
  "node:url": { ...url },
  "node:util": util,
};
