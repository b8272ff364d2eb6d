// Checks values against a Standard Schema or a JSON Schema, and says where they do not fit.

import "./web/url.ts";
import { type OutputUnit, Validator } from "@cfworker/json-schema";
import { parse, stringify } from "../shared.js";
import { isObject } from "./util.ts";

type Key = string | number;
interface Issue {
  path: Key[];
  message: string;
}
export type Verdict = { value: unknown; issues?: undefined } | { issues: Issue[] };

export interface Schema {
  check(value: unknown): Verdict | Promise<Verdict>;
  /** The JSON Schema. This throws if there can be none. */
  describe(side: "input" | "output", warn: (warning: string) => void): unknown;
}

export function toSchema(given: Any): Schema {
  if (given?.["~standard"]) return standard(given["~standard"]);
  if (!isObject(given) || Object.values(given).some((member: Any) => member?.["~standard"])) {
    throw new TypeError("it must be one schema, such as z.object({ … }), or a JSON Schema");
  }
  return jsonSchema(given);
}

function standard({ validate, jsonSchema, vendor }: Any): Schema {
  const toIssue = ({ path = [], message }: Any): Issue => ({ path: path.map((key: Any) => key?.key ?? key), message });
  const toVerdict = (result: Any): Verdict => (result.issues ? { issues: Array.from(result.issues, toIssue) } : result);
  return {
    check(value) {
      const result = validate(value);
      return result instanceof Promise ? result.then(toVerdict) : toVerdict(result);
    },
    describe(side, warn) {
      if (!jsonSchema) throw new Error(`this version of ${vendor} does not convert its schemas to JSON Schema`);
      const target = "draft-2020-12";
      try {
        return jsonSchema[side]({ target });
      } catch (error) {
        // Zod can leave open only the parts that have no schema.
        const schema = jsonSchema[side]({ target, libraryOptions: { unrepresentable: "any" } });
        warn(`has a part that is listed as any value: ${(error as Error).message}`);
        return schema;
      }
    },
  };
}

function jsonSchema(schema: Any): Schema {
  const draft = /draft-0?(4|7)/.exec(schema.$schema)?.[1] as "4" | "7" | undefined;
  // The validator writes into its schema, which the author may have frozen.
  const validator = new Validator(parse(stringify(schema)), draft ?? "2020-12");
  checkPatterns(schema);
  return {
    check(value) {
      const { valid, errors } = validator.validate(value);
      return valid ? { value } : { issues: [explain(errors, value)] };
    },
    describe: () => schema,
  };
}

/** The validator would compile a pattern only when a call first needs it. */
function checkPatterns(schema: unknown): void {
  for (const [keyword, member] of isObject(schema) ? Object.entries(schema) : []) {
    try {
      if (keyword === "pattern" && typeof member === "string") RegExp(member, "u");
    } catch (error) {
      throw new TypeError(`the pattern /${member}/u is not valid: ${(error as Error).message}`);
    }
    if (!["const", "enum", "default", "examples"].includes(keyword)) checkPatterns(member);
  }
}

const keysOf = (pointer: string): string[] =>
  pointer
    .split("/")
    .slice(1)
    .map((key) => decodeURI(key).replaceAll("~1", "/").replaceAll("~0", "~"));

/** The validator reports each level on the way to a fault, and every branch of a union. */
function explain(errors: OutputUnit[], value: unknown): Issue {
  const depth = ({ instanceLocation }: OutputUnit) => instanceLocation.split("/").length;
  // A branch whose tag does not match is not the one that was meant.
  const branchOf = ({ keywordLocation }: OutputUnit) => /^.*\/(any|one)Of\/\d+/.exec(keywordLocation)?.[0];
  const wrong = new Set(errors.filter(({ keyword }) => keyword === "const").map(branchOf));
  const faults = errors.filter(({ error }) => !/subschema|not match .*schema/.test(error) || /exactly one/.test(error));
  const meant = faults.filter((fault) => !wrong.has(branchOf(fault)));
  const candidates = [meant, faults, errors].find((list) => list.length > 0) as OutputUnit[];
  const deepest = candidates.reduce((best, fault) => (depth(fault) > depth(best) ? fault : best));
  const alike = candidates.filter((fault) => fault.instanceLocation === deepest.instanceLocation);
  const messages = alike.map(({ error }) =>
    error
      .replace(
        /^Instance type "(.*)" is invalid. Expected (.*)\.$/,
        (_, got, wanted) => `expected ${wanted.replaceAll('"', "").replaceAll(",", " or")}, and got ${got}`,
      )
      .replace(/^Instance does not have required property (.*)\.$/, "$1 is a required property")
      .replace(
        /^Instance does not match (any of )?(.*)\.$/,
        (_, any, wanted) => `expected ${any ? "one of " : ""}${wanted}`,
      )
      .replace("False boolean schema.", "it is not allowed"),
  );
  let part: Any = value;
  const path = keysOf(deepest.instanceLocation).map((key) => {
    const isIndex = Array.isArray(part);
    part = part?.[key];
    return isIndex ? Number(key) : key;
  });
  return { path, message: [...new Set(messages)].join("; ") };
}

/** Arguments with more needless nulls than this are refused. Each may cost another check. */
const MAX_NULLS = 100;

/** Checks arguments, and drops each `null` that is at fault. Models write one for what they mean to leave out. */
export async function checkForgivingNulls(schema: Schema, args: unknown): Promise<Verdict> {
  let verdict = await schema.check(args);
  for (let round = 0; verdict.issues && round < MAX_NULLS; round++) {
    const dropped = verdict.issues.filter(({ path }) => dropNull(args, path));
    if (dropped.length === 0) break;
    verdict = await schema.check(args);
    // A property that turns out to be required is better reported as the `null` that it was.
    const missed = dropped.filter((before) => verdict.issues?.some((after) => isAbout(after, before.path)));
    if (missed.length > 0) return { issues: missed };
  }
  return verdict;
}

function dropNull(value: unknown, path: Key[]): boolean {
  const owner = path.slice(0, -1).reduce((part: Any, key) => part?.[key], value);
  const key = path.at(-1) as Key;
  return isObject(owner) && !Array.isArray(owner) && owner[key] === null && delete owner[key];
}

/** A missing property is at its own path for a library, and at its object's for JSON Schema. */
const isAbout = ({ path, message }: Issue, property: Key[]): boolean =>
  stringify(path) ===
  stringify(message.startsWith(`"${property.at(-1)}" is a required`) ? property.slice(0, -1) : property);

/** Writes the first few issues, each as `root.items[0].sku: what is wrong`. */
export function showIssues(root: string, issues: Issue[]): string {
  const showKey = (key: Key) => (/^[a-z_$][\w$]*$/i.test(String(key)) ? `.${key}` : `[${stringify(key)}]`);
  const showIssue = ({ path, message }: Issue) => `${root}${path.map(showKey).join("")}: ${message}`.slice(0, 500);
  return issues.slice(0, 5).map(showIssue).join("\n");
}
