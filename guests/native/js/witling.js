// Turns functions into tools, over the bindings that jco generates.

import { getDirectories } from "wasi:filesystem/preopens@0.2.12";
import { call as callGateway } from "witling:tool/dispatch@0.1.0";
import { fetch as fetchWhole } from "witling:tool/fetch@0.1.0";

/** A problem that the model is told of. Any other exception is a crash. */
export class ToolError extends Error {}

/**
 * @typedef {object} Tool
 * @property {string} description
 * @property {Record<string, string>} args The JSON type of each argument.
 * @property {(args: any) => unknown} run It may be async.
 */

/** @type {(value: unknown, type: string) => boolean} */
function hasType(value, type) {
  if (type === "integer") return Number.isInteger(value);
  return value !== null && type === (Array.isArray(value) ? "array" : typeof value);
}

/**
 * Makes the package's two exports.
 * @param {Record<string, Tool>} tools
 */
export function offer(tools) {
  const dispatch = {
    /** @type {(name: string, json: string) => Promise<object>} */
    async call(name, json) {
      if (!Object.hasOwn(tools, name)) {
        throw { tag: "refused", val: `there is no tool named ${name}` };
      }
      const args = JSON.parse(json);
      for (const [key, type] of Object.entries(tools[name].args)) {
        if (!hasType(args?.[key], type)) throw { tag: "refused", val: `${name} needs ${key}, of the type ${type}` };
      }
      try {
        return { value: JSON.stringify((await tools[name].run(args)) ?? null), content: [] };
      } catch (error) {
        throw error instanceof ToolError
          ? { tag: "error", val: error.message }
          : { tag: "crash", val: { kind: "abort", message: `${error}\n${error?.stack ?? ""}` } };
      }
    },
  };
  const catalog = {
    tools: () =>
      Object.entries(tools).map(([name, { description, args }]) => {
        const properties = Object.fromEntries(Object.entries(args).map(([key, type]) => [key, { type }]));
        const schema = { type: "object", properties, required: Object.keys(args) };
        return { name, description, inputSchema: JSON.stringify(schema) };
      }),
  };
  return { dispatch, catalog };
}

/**
 * Calls a tool on the gateway.
 * @param {string} name
 * @param {unknown} args
 */
export function call(name, args) {
  try {
    return JSON.parse(callGateway(name, JSON.stringify(args)).value);
  } catch ({ payload }) {
    throw new ToolError(`${name}: ${payload.val.message ?? payload.val}`);
  }
}

/**
 * Gives the status and the text of a GET. wit/deps/witling has the other options.
 * @param {string} url
 */
export function fetchText(url) {
  try {
    const request = { method: "GET", url, headers: [], output: { tag: "inline" }, followRedirects: true };
    const { status, body } = fetchWhole(request);
    return { status, text: body.val };
  } catch (error) {
    throw new ToolError(error.payload?.message ?? String(error));
  }
}

/**
 * Reads a file under /package, /volume or /skills.
 * @param {string} path
 */
export function readText(path) {
  /** @type {[any, string][]} */
  const mounts = getDirectories();
  const [dir, mount = ""] = mounts.find(([, mount]) => path.startsWith(`${mount}/`)) ?? [];
  try {
    const file = dir.openAt({ symlinkFollow: true }, path.slice(mount.length + 1), {}, { read: true });
    const bytes = new Uint8Array(Number(file.stat().size));
    for (let at = 0, ended = false; at < bytes.length && !ended; ) {
      const [chunk, atEnd] = file.read(BigInt(bytes.length - at), BigInt(at));
      bytes.set(chunk, at);
      [at, ended] = [at + chunk.length, atEnd];
    }
    return new TextDecoder().decode(bytes);
  } catch (error) {
    throw new ToolError(`cannot read ${path}: ${error.payload ?? "it is not on a mount"}`);
  }
}
