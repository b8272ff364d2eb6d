// `process`. It has no `versions.node`, so that libraries do not take the engine for Node.

import { reportError } from "../loop.ts";
import { expose } from "../util.ts";

let variables: Record<string, string> | undefined;

function environment(): Record<string, string> {
  variables ??= Object.fromEntries(natives.environment());
  return variables;
}

/** Nothing is read until a variable is, because whatever reads one must stay out of the snapshot. */
const env = new Proxy(
  {},
  {
    get: (_, name) => Reflect.get(environment(), name),
    set: (_, name, value) => Reflect.set(environment(), name, `${value}`),
    has: (_, name) => name in environment(),
    deleteProperty: (_, name) => Reflect.deleteProperty(environment(), name),
    defineProperty: (_, name, descriptor) => Reflect.defineProperty(environment(), name, descriptor),
    ownKeys: () => Reflect.ownKeys(environment()),
    getOwnPropertyDescriptor: (_, name) => Reflect.getOwnPropertyDescriptor(environment(), name),
  },
);

/** Whether the environment has been read. It is empty while a package loads. */
export const hasReadEnvironment = (): boolean => variables !== undefined;

const stream = (level: string) => ({
  isTTY: false,
  write(text: unknown): boolean {
    natives.log(level, `${text}`.replace(/\n$/, "").toWellFormed());
    return true;
  },
});

export const process = {
  env,
  argv: [],
  platform: "wasi",
  version: "",
  versions: {},
  stdout: stream("info"),
  stderr: stream("warn"),
  cwd: (): string => "/",
  emitWarning: (warning: unknown): void => natives.log("warn", `${warning}`.toWellFormed()),

  nextTick(callback: Any, ...args: unknown[]): void {
    queueMicrotask(() => callback(...args));
  },

  exit(code?: unknown): never {
    const error = new Error(`the tool called process.exit(${code ?? ""}); it should return a value or throw an error`);
    // The call ends even if this is caught.
    reportError(error);
    throw error;
  },
};

expose({ process, global: globalThis });
