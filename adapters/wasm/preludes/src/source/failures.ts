// Puts what was thrown into words.

import { createConsole, show } from "../shared.js";
import { STALLED } from "./loop.ts";
import { expose } from "./util.ts";

const STALL = "a promise can never settle: no timer, request or call is left that could settle it";

/** A stack that the author logs as text should have the lines of their source too. */
const withSourceLines = (text: string): string =>
  text.includes("    at ") ? text.replace(/^ {4}at .*$/gm, (frame) => natives.frames(frame)[0] ?? frame) : text;

expose({
  console: createConsole({
    log: (level, message) => natives.log(level, withSourceLines(message)),
    // `log` maps these, and must do so only once.
    frames: (stack) => stack.split("\n").filter((frame) => natives.frames(frame).length > 0),
  }),
});

const started = new Map<unknown, number>();
Object.assign((globalThis as Any).console, {
  time: (label = "default"): void => void started.set(label, natives.now()),
  timeEnd: (label = "default"): void =>
    natives.log("info", `${label}: ${(natives.now() - (started.get(label) ?? Number.NaN)).toFixed(3)}ms`),
});

/** What the model is told. Even reading a thrown value can run the author's code, and throw. */
export function messageOf(thrown: Any): string {
  try {
    if (thrown === STALLED) return STALL;
    const { message } = thrown ?? {};
    return (typeof message === "string" && message ? message : show(thrown, () => [])).toWellFormed();
  } catch {
    return "a value was thrown that cannot be shown";
  }
}

/** What the author is told: the error, its stack, and its causes. */
export function report(thrown: Any, depth = 0): string {
  try {
    if (!(thrown instanceof Error)) return messageOf(thrown);
    const cause = thrown.cause === undefined || depth > 4 ? "" : `\nCaused by: ${report(thrown.cause, depth + 1)}`;
    return (show(thrown, natives.frames) + cause).toWellFormed();
  } catch {
    return messageOf(thrown);
  }
}

/** Says why the module `name` could not be run, starting with the place, as a compiler would. */
export function inOneLine(thrown: Any, name: string): string {
  const [first, ...rest] = report(thrown).split(/\n {4}at /);
  const isCommonJs = /^ReferenceError: (require|module|exports|__dirname|__filename) is not defined$/.test(first);
  const summary = isCommonJs ? `${first}; this file is an ES module, so use import and export` : first;
  const places = rest.map((frame) => /([^(\n]*:\d+:\d+)\)?$/m.exec(frame)?.[1]);
  // A library's fault is often in what the author gave it, so both places are named.
  const own = places.find((place) => !place?.includes("node_modules/"));
  if (places[0]) return `${places[0]}: ${summary}${own && own !== places[0] ? `, from ${own}` : ""}`;
  const [, missing, from] = /Could not find export '(.*)' in module '(.*)'/.exec(summary) ?? [];
  const line = from && natives.importLine(name, from);
  return line ? `${name}:${line}: ${from} has no export named ${missing}` : `${name}: ${summary}`;
}
