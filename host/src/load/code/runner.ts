// The source package that runs the scripts of `code` in TypeScript. Each has been made into an async function already.

import buffer from "node:buffer";
import crypto from "node:crypto";
import events from "node:events";
import fs from "node:fs";
import promises from "node:fs/promises";
import os from "node:os";
import path from "node:path";
import process from "node:process";
import timers from "node:timers/promises";
import url from "node:url";
import util from "node:util";
import witling from "witling";
import libraries from "witling-libraries";

// biome-ignore lint/suspicious/noExplicitAny: A script can make any value.
type Any = any;

// A script may replace these.
// biome-ignore lint/security/noGlobalEval: Running a script is what this package is for.
const evaluate = eval;
const { stringify } = JSON;

/** For each call that nothing has waited for yet, the error that has its line. */
const unawaited = new Set<Error>();

/** The calls that have not ended. */
const pending = new Set<Promise<unknown>>();

/** Any use of this promise but waiting for it throws, where it would otherwise give `undefined`. */
function watched(promise: Promise<unknown>, call: string): Promise<unknown> {
  const mistake = new TypeError(`${call}(…) gives a promise; write \`await\` before it`);
  unawaited.add(mistake);
  const forget = (): boolean => pending.delete(ended);
  const ended: Promise<unknown> = promise.then(forget, forget);
  pending.add(ended);
  const refuse = (): never => {
    throw mistake;
  };
  return new Proxy(promise, {
    ownKeys: refuse,
    get(_, name) {
      if (name !== "then" && name !== "catch" && name !== "finally") refuse();
      unawaited.delete(mistake);
      return Reflect.get(promise, name).bind(promise);
    },
  });
}

function guarded(reached: Any, spelling: string): Any {
  return new Proxy(reached, {
    apply: (_, __, [args]) => watched(reached(args), spelling),
    get: (_, name) => reached[name] && guarded(reached[name], `${spelling}.${String(name)}`),
    ownKeys() {
      throw new TypeError(`${spelling} cannot be listed; use the tool \`search\``);
    },
  });
}

const own = { ...witling, tools: guarded(witling.tools, "tools") };
const modules = { buffer, crypto, events, fs, "fs/promises": promises, os, path, process, "timers/promises": timers, url, util };
const builtIn = new Map<string, Any>(Object.entries({ ...modules, witling: own }));

function require(name: string): Any {
  const module = builtIn.get(name.replace(/^node:/, ""));
  if (module) return module;
  if (libraries.has(name)) throw new Error(`write \`import … from "${name}"\` in place of require`);
  const names = [...builtIn.keys(), ...libraries.keys()].slice(0, 100);
  throw new Error(`cannot import ${stringify(name)}; there are ${names.join(", ")}`);
}

async function load(name: string): Promise<Any> {
  return libraries.get(name)?.() ?? { ...require(name), default: require(name) };
}

/** Gives one export, or all of them. It is in a list, because an export may look like a promise. */
load.take = async (name: string, member: string | undefined): Promise<[unknown]> => {
  // The error is made before any waiting, so that its stack has the script's line.
  const missing = new SyntaxError(`${name} has no export named ${member}`);
  const module = await load(name);
  if (member !== undefined && !(member in module)) throw missing;
  return [member === undefined ? module : module[member]];
};

// Models use both witling's functions for files and Node's.
Object.assign(globalThis, { ...own, fs: { ...fs, ...own.fs }, require });

function toPlain(_: string, value: unknown): unknown {
  if (value instanceof Promise) throw new TypeError("the value has a promise in it; write `await`, or `await Promise.all(…)`");
  if (value instanceof Response) throw new TypeError("the value is a Response; return `await response.json()`");
  if (value instanceof Map) return Object.fromEntries(value);
  if (value instanceof Set) return [...value];
  if (typeof value === "bigint" || value instanceof Error) return String(value);
  return typeof value === "string" ? value.toWellFormed() : value;
}

const Answer = witling.answer(null).constructor;

/** As in Node, a script ends only when its calls have, and whatever follows from those. */
async function drain(): Promise<void> {
  while (pending.size > 0) {
    await Promise.all(pending);
    await timers.setImmediate();
  }
}

const EXIT = new Error("the script called process.exit");
process.exit = (code: unknown): never => {
  throw code ? new Error(`the script called process.exit(${code})`) : EXIT;
};

export const run = witling.tool({
  async run({ code }: Any): Promise<unknown> {
    try {
      const result = await evaluate(code)(load);
      await drain();
      const shown = result instanceof Answer ? (result as Any) : witling.answer(result);
      const json = stringify(shown.value, toPlain);
      for (const mistake of unawaited) throw mistake;
      return Object.assign(json === undefined ? shown : shown.withText(json), { value: { has_value: json !== undefined } });
    } catch (thrown) {
      if (thrown === EXIT) return {};
      return thrown instanceof Error ? { error: String(thrown), stack: thrown.stack } : { error: `${stringify(thrown)} was thrown` };
    }
  },
});
