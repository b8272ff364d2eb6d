// What a handler sees: its globals, and its context.

/**
 * @typedef {object} Natives
 * @property {(tool: string, args: string) => string} call
 * @property {(level: string, message: string) => void} log
 * @property {() => number} random
 * @property {(stack: string) => string[]} frames
 */

/** @param {Natives} natives */
export function start(natives) {
  // A handler may replace the global ones.
  const { parse, stringify } = JSON;
  /**
   * `stringify` escapes only half a surrogate pair so, which few readers accept.
   * @param {unknown} value
   */
  const encode = (value) => {
    const json = stringify(value) ?? "null";
    return json.includes("\\ud") ? json.replace(/\\(?:\\|(ud...))/g, (whole, half) => (half ? "\ufffd" : whole)) : json;
  };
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
    schedules.push([show(name), show(cron)]);
  }

  /** @type {(value: unknown) => string} */
  function show(value) {
    if (value instanceof Error) return [value, ...natives.frames(value.stack ?? "")].join("\n");
    if (typeof value !== "object") return String(value);
    try {
      return stringify(value, (_, part) => {
        if (part instanceof Map || part instanceof Set) return [...part];
        return typeof part === "bigint" || part instanceof Error ? String(part) : part;
      });
    } catch {
      return Object.prototype.toString.call(value);
    }
  }

  /** @type {(level: string) => (...values: unknown[]) => void} */
  const logger =
    (level) =>
    (first = "", ...rest) => {
      const fill = (/** @type {string} */ mark) => (rest.length ? show(rest.shift()) : mark);
      const start = typeof first === "string" ? first.replace(/%[sdifoOj]/g, fill) : show(first);
      natives.log(level, [start, ...rest.map(show)].join(" ").toWellFormed());
    };

  /**
   * An object with every member, but not the two that `await` and JSON look for.
   * @param {(name: string) => unknown} member
   */
  function anyName(member) {
    const isMember = (/** @type {string} */ name) => name !== "then" && name !== "toJSON";
    return new Proxy({}, { get: (_, name) => (typeof name === "string" && isMember(name) ? member(name) : undefined) });
  }

  /** @type {(tool: unknown, args?: unknown) => unknown} */
  function call(tool, args = {}) {
    if (typeof tool !== "string") throw new TypeError("ctx.call takes a tool's name and its arguments");
    return parse(natives.call(tool, encode(args)));
  }

  const context = {
    call,
    gateway: anyName((namespace) => anyName((method) => call.bind(null, `${namespace}_${method}`))),
    log: logger("info"),
    reply: () => ({ status: "NOT_REPLYABLE" }),
  };

  const [debug, info, warn, error] = ["debug", "info", "warn", "error"].map(logger);
  /** @type {(holds: unknown, ...values: unknown[]) => unknown} */
  const assert = (holds, ...values) => holds || error("Assertion failed:", ...values);
  const console = { assert, debug, trace: debug, info, log: info, dir: info, table: info, warn, error };
  const anyMethod = new Proxy(console, { get: (known, name) => Reflect.get(known, name) ?? debug });
  Object.assign(globalThis, { defineHandler, defineSchedule, console: anyMethod });
  Math.random = natives.random;

  /**
   * QuickJS has no `Intl`, and would ignore the locale and the options of these methods.
   * @param {any} prototype
   * @param {string[]} names
   * @param {number} first The index of the argument that is the locale.
   */
  function refuseLocales(prototype, names, first = 0) {
    for (const name of names) {
      const plain = prototype[name];
      /** @this {unknown} @param {unknown[]} args */
      function value(...args) {
        if (args[first] === undefined && args[first + 1] === undefined) return plain.apply(this, args);
        throw new RangeError(`${name} cannot take a locale or options, because there is no Intl`);
      }
      Object.defineProperty(prototype, name, { value, writable: true, configurable: true });
    }
  }

  for (const { prototype } of [Number, BigInt, Array, Object.getPrototypeOf(Uint8Array)]) {
    refuseLocales(prototype, ["toLocaleString"]);
  }
  refuseLocales(Date.prototype, ["toLocaleString", "toLocaleDateString", "toLocaleTimeString"]);
  refuseLocales(String.prototype, ["toLocaleLowerCase", "toLocaleUpperCase"]);
  refuseLocales(String.prototype, ["localeCompare"], 1);

  /** @type {(value: any) => boolean} */
  const isHandler = (value) =>
    // Only a class has a prototype that cannot be replaced.
    typeof value === "function" && Object.getOwnPropertyDescriptor(value, "prototype")?.writable !== false;

  async function load() {
    // Whatever the prelude imports is the realm's first file.
    const { default: object, ...named } = await import(String("handlers"));
    for (const [name, value] of Object.entries(named)) {
      if (isHandler(value)) defineHandler(name, value);
    }
    if (typeof object !== "object" || object === null) return;
    const methods = new Set();
    for (let owner = object; owner && owner !== Object.prototype; owner = Object.getPrototypeOf(owner)) {
      for (const name of Object.getOwnPropertyNames(owner)) methods.add(name);
    }
    for (const name of methods) {
      if (name !== "constructor" && isHandler(object[name])) defineHandler(name, object[name].bind(object));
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
