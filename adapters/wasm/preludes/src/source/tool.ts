// Turns a package's exports into tools.

import { encode, isPlainFunction, parse, stringify } from "../shared.js";
import { checkForgivingNulls, type Schema, showIssues, toSchema, type Verdict } from "./schema.ts";
import { isObject } from "./util.ts";
import { Body } from "./web/body.ts";
import { Answer, definitions } from "./witling.ts";

/** What the bundler found out about an export from its source. */
export interface Signature {
  description: string;
  /** Only a function has this. */
  input?: unknown;
  /** The properties that are the function's parameters, if it has several. */
  spread?: string[];
}

export type Reply = [status: "ok" | "error" | "refused" | "protocol", text: string, content?: Answer["content"]];
/** The members of `witling:tool/types.tool`, in their order. */
export type Listed = [name: string, description: string, input: string, output?: string, extra?: string];

const ANY_OBJECT = { type: "object", properties: {} };

export class Tool {
  readonly #name: string;
  readonly #function: Any;
  readonly #signature: Signature | undefined;
  readonly #definition: Any;
  readonly #schemas: { input?: Schema; output?: Schema } = {};

  constructor(name: string, exported: object, signature: Signature | undefined, owner: unknown) {
    this.#name = name;
    this.#function = (exported as Any).bind(owner);
    this.#signature = signature;
    this.#definition = definitions.get(exported);
  }

  /** Schemas are made when they are first needed, since a package that has no snapshot pays for that in each call. */
  #schema(side: "input" | "output"): Schema | undefined {
    const given = this.#definition?.[side] ?? (side === "input" ? this.#signature?.input : undefined);
    try {
      if (given !== undefined) this.#schemas[side] ??= toSchema(given);
      return this.#schemas[side];
    } catch (error) {
      throw new TypeError(`the ${side} of ${this.#name} cannot be used: ${(error as Error).message}`);
    }
  }

  list(warn: (warning: string) => void): Listed {
    const describe = (side: "input" | "output"): unknown => {
      const schema = this.#schema(side);
      try {
        return schema?.describe(side, (warning) => warn(`the ${side} of ${this.#name} ${warning}`));
      } catch (error) {
        warn(`the ${side} of ${this.#name} is checked, but is listed with no schema: ${(error as Error).message}`);
      }
    };
    const takesArguments = !this.#definition || this.#definition.run.length > 0;
    if (takesArguments && !this.#schema("input")) {
      warn(
        `${this.#name} takes any arguments, because its parameter's type cannot be seen; define it with tool({ input })`,
      );
    }
    const { description = this.#signature?.description ?? "", title, annotations } = this.#definition ?? {};
    const output = describe("output");
    const extra = encode({ title, annotations });
    const input = encode(describe("input") ?? ANY_OBJECT);
    return [this.#name, `${description}`.toWellFormed(), input, output ? encode(output) : undefined, extra];
  }

  async call(json: string): Promise<Reply> {
    const spread = this.#definition?.input ? undefined : this.#signature?.spread;
    let given = parse(json);
    // A function of one plain parameter may also be given just the value.
    if (spread?.length === 1 && (!isObject(given) || Array.isArray(given))) given = { [spread[0]]: given };
    // A parameter may be named as a member of every object is, such as `valueOf`.
    if (spread && isObject(given) && !Array.isArray(given)) Object.setPrototypeOf(given, null);
    const input = this.#schema("input");
    const verdict: Verdict = input ? await checkForgivingNulls(input, given) : { value: given };
    if (verdict.issues) return ["refused", showIssues("args", verdict.issues)];
    const args: Any = verdict.value;
    const result = await this.#function(...(spread?.map((key) => args[key]) ?? [args]));
    const { value, content } = result instanceof Answer ? result : { value: result, content: undefined };
    if (value instanceof Body) throw new TypeError("a tool cannot return a Response; return `await response.json()`");
    const output = this.#schema("output");
    if (!output) return ["ok", encode(value), content];
    // A JSON Schema speaks of the value as it is sent.
    const checked = await output.check(this.#definition.output["~standard"] ? value : parse(encode(value)));
    if (!checked.issues) return ["ok", encode(checked.value), content];
    return ["protocol", `the answer does not fit its schema: ${showIssues("value", checked.issues)}`];
  }
}

/** The tools among a module's exports. A default export may be one, or an object that has them. */
export function toolsOf(namespace: Any, signatures: Map<string, Signature>): Map<string, Tool> {
  const tools = new Map<string, Tool>();
  const add = (name: string, value: Any, key: string, owner?: unknown): void => {
    if (isPlainFunction(value) && !tools.has(name)) tools.set(name, new Tool(name, value, signatures.get(key), owner));
  };
  const { default: main, ...named } = namespace;
  for (const [name, value] of Object.entries(named)) add(name, value, name);
  if (typeof main === "function") {
    add(definitions.has(main) || !main.name ? "default" : main.name, main, "default");
  } else if (isObject(main)) {
    for (const [name, value] of Object.entries(main)) add(name, value, `default.${name}`, main);
  }
  // A namespace sorts its names, and the author's order is the one to show.
  const order = [...signatures.keys()].map((key) => key.replace(/^default\./, ""));
  const places = new Map(order.map((name, index) => [name, index]));
  return new Map([...tools].sort(([a], [b]) => (places.get(a) ?? order.length) - (places.get(b) ?? order.length)));
}

export function unknownTool(name: string, tools: Map<string, Tool>): Reply {
  const names = [...tools.keys()].slice(0, 50).join(", ");
  return ["refused", `there is no tool named ${stringify(name).slice(1, -1)}; there are ${names}`];
}
