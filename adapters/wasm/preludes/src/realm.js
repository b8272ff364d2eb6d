// What a realm's handler sees: its globals, and its context.

import { anyName, createConsole, encode, isPlainFunction, parse, refuseLocales, show } from "./shared.js";

/**
 * @typedef {object} Natives
 * @property {(tool: string, args: string) => string} call
 * @property {(level: string, message: string) => void} log
 * @property {() => number} random
 * @property {(stack: string) => string[]} frames
 */

/** @param {Natives} natives */
export function start(natives) {
  const console = createConsole(natives);
  /** @type {Map<string, (input: unknown, context: object) => unknown>} */
  const handlers = new Map();
  /** @type {string[][]} */
  const schedules = [];

  /** @type {(name: unknown, handler: any) => void} */
  function defineHandler(name, handler) {
    if (typeof name !== "string" || typeof handler !== "function") {
      throw new TypeError("defineHandler takes a name and a function");
    }
    if (handlers.has(name)) throw new Error(`two handlers are named ${name}`);
    handlers.set(name, handler);
  }

  /** @type {(name: unknown, cron: unknown) => void} */
  function defineSchedule(name, cron) {
    schedules.push([show(name, natives.frames), show(cron, natives.frames)]);
  }

  /** @type {(tool: unknown, args?: unknown) => unknown} */
  function call(tool, args = {}) {
    if (typeof tool !== "string") throw new TypeError("ctx.call takes a tool's name and its arguments");
    return parse(natives.call(tool, encode(args)));
  }

  const context = {
    call,
    gateway: anyName((namespace) => anyName((method) => call.bind(null, `${namespace}_${method}`))),
    log: console.log,
    reply: () => ({ status: "NOT_REPLYABLE" }),
  };

  Object.assign(globalThis, { defineHandler, defineSchedule, console });
  Math.random = natives.random;
  refuseLocales();

  async function load() {
    // Whatever the prelude imports is the realm's first file.
    const { default: object, ...named } = await import(String("handlers"));
    for (const [name, value] of Object.entries(named)) {
      if (isPlainFunction(value)) defineHandler(name, value);
    }
    if (typeof object !== "object" || object === null) return;
    const methods = new Set();
    for (let owner = object; owner && owner !== Object.prototype; owner = Object.getPrototypeOf(owner)) {
      for (const name of Object.getOwnPropertyNames(owner)) methods.add(name);
    }
    for (const name of methods) {
      if (name !== "constructor" && isPlainFunction(object[name])) defineHandler(name, object[name].bind(object));
    }
  }

  return {
    async survey() {
      await load();
      return [[...handlers.keys()], schedules];
    },

    /** @type {(name: string, args: string) => Promise<string>} */
    async call(name, args) {
      await load();
      const handler = handlers.get(name);
      if (!handler) throw new Error(`the handler ${name} was not defined this time`);
      return encode(await handler(parse(args), context));
    },
  };
}
