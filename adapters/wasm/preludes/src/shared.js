// What realms and source packages have in common.

// An author may replace the global ones.
export const { parse, stringify } = JSON;

/**
 * Writes a value as JSON. `stringify` escapes half of a surrogate pair, which few readers accept.
 * @param {unknown} value
 */
export function encode(value) {
  const json = stringify(value) ?? "null";
  return json.includes("\\ud") ? json.replace(/\\(?:\\|(ud...))/g, (whole, half) => (half ? "\ufffd" : whole)) : json;
}

/**
 * Writes a value for the log.
 * @param {unknown} value
 * @param {(stack: string) => string[]} frames Gives the frames of a stack that are in the author's source.
 * @returns {string}
 */
export function show(value, frames) {
  if (value instanceof Error) return [value, ...frames(value.stack ?? "")].join("\n");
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

/**
 * An object with every member, but not the two that `await` and JSON look for.
 * @param {(name: string) => unknown} member
 * @param {object} target It can be called if this can.
 */
export function anyName(member, target = {}) {
  const isMember = (/** @type {string} */ name) => name !== "then" && name !== "toJSON";
  return new Proxy(target, {
    get: (_, name) => (typeof name === "string" && isMember(name) ? member(name) : undefined),
  });
}

/**
 * Whether a value is a function and not a class. Only a class has a prototype that cannot be replaced.
 * @param {unknown} value
 */
export const isPlainFunction = (value) =>
  typeof value === "function" && Object.getOwnPropertyDescriptor(value, "prototype")?.writable !== false;

/** @param {{log(level: string, message: string): void, frames(stack: string): string[]}} host */
export function createConsole({ log, frames }) {
  const showOne = (/** @type {unknown} */ value) => show(value, frames);
  /** @type {(level: string) => (...values: unknown[]) => void} */
  const logger =
    (level) =>
    (first = "", ...rest) => {
      const fill = (/** @type {string} */ mark) => (rest.length ? showOne(rest.shift()) : mark);
      const start = typeof first === "string" ? first.replace(/%[sdifoOj]/g, fill) : showOne(first);
      log(level, [start, ...rest.map(showOne)].join(" ").toWellFormed());
    };
  const [debug, info, warn, error] = ["debug", "info", "warn", "error"].map(logger);
  /** @type {(holds: unknown, ...values: unknown[]) => unknown} */
  const assert = (holds, ...values) => holds || error("Assertion failed:", ...values);
  const console = { assert, debug, trace: debug, info, log: info, dir: info, table: info, warn, error };
  return new Proxy(console, { get: (known, name) => Reflect.get(known, name) ?? debug });
}

/**
 * QuickJS has no `Intl`, and would ignore the locale and the options of the methods that take them.
 * @param {unknown[]} known The locales that the methods follow when they are given none.
 */
export function refuseLocales(known = []) {
  /**
   * @param {any} prototype
   * @param {string[]} names
   * @param {number} first The index of the argument that is the locale.
   */
  function refuse(prototype, names, first = 0) {
    for (const name of names) {
      const plain = prototype[name];
      /** @this {unknown} @param {unknown[]} args */
      function value(...args) {
        if ([undefined, ...known].includes(args[first]) && args[first + 1] === undefined)
          return plain.apply(this, args);
        throw new RangeError(`${name} cannot take a locale or options, because there is no Intl`);
      }
      Object.defineProperty(prototype, name, { value, writable: true, configurable: true });
    }
  }

  for (const { prototype } of [Number, BigInt, Array, Object.getPrototypeOf(Uint8Array)]) {
    refuse(prototype, ["toLocaleString"]);
  }
  refuse(Date.prototype, ["toLocaleString", "toLocaleDateString", "toLocaleTimeString"]);
  refuse(String.prototype, ["toLocaleLowerCase", "toLocaleUpperCase"]);
  refuse(String.prototype, ["localeCompare"], 1);
}
