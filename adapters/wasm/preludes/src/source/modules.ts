// CommonJS, and how ES modules see it. QuickJS itself links ES modules to each other.

import path from "path-browserify";
import { nodeModules } from "./node/mod.ts";
import { isObject } from "./util.ts";
import { witling } from "./witling.ts";

const loaded = new Map<string, { exports: Any }>(
  Object.entries({ ...nodeModules, witling, "/empty": {} }).map(([name, exports]) => [name, { exports }]),
);

/** Code that was compiled from an ES module looks for this mark before it takes a default. */
function marked(namespace: Any): unknown {
  const exports = Object.defineProperty({}, "__esModule", { value: true });
  for (const key of Object.keys(namespace))
    Object.defineProperty(exports, key, { get: () => namespace[key], enumerable: true });
  return exports;
}

/** Runs the module with this name, unless it has run, and gives its exports. */
export function load(name: string): Any {
  const known = loaded.get(name);
  if (known) return known.exports;
  const wrapper = natives.wrapper(name);
  if (!wrapper) {
    const [namespace, completion] = natives.evaluate(name);
    if (completion) throw new Error(`${name} cannot be required, because it awaits as it starts; import it`);
    const exports = "default" in namespace ? marked(namespace) : namespace;
    loaded.set(name, { exports });
    return exports;
  }
  const require = (specifier: string): unknown => load(natives.resolve(name, specifier));
  require.resolve = (specifier: string): string => `/${natives.resolve(name, specifier)}`;
  const module = { exports: {}, id: name, require };
  loaded.set(name, module);
  try {
    wrapper.call(module.exports, module.exports, require, module, `/${name}`, path.dirname(`/${name}`));
  } catch (error) {
    loaded.delete(name);
    throw error;
  }
  return module.exports;
}

/** The names that an ES module can import from a module that is not one. */
export function namesOf(name: string): string[] {
  const exports = load(name);
  const isWanted = (key: string) => key !== "default" && key.isWellFormed() && !key.includes("\0");
  return ["default", ...(isObject(exports) && !Array.isArray(exports) ? Object.keys(exports).filter(isWanted) : [])];
}

/** Runs a module that is not an ES module, and gives what takes one of its exports. */
export function exportsOf(name: string): (key: string) => unknown {
  const exports = load(name);
  return (key) => {
    if (key === "default") return exports?.__esModule && "default" in exports ? exports.default : exports;
    // These are QuickJS's own words for an ES module.
    if (name !== "/empty" && !(key in Object(exports)))
      throw new SyntaxError(`Could not find export '${key}' in module '${name}'`);
    try {
      return exports[key];
    } catch {
      // Packages have getters that throw for what they cannot offer here.
    }
  };
}
