// The prelude of source packages: the globals that they see, and the functions that the engine calls.
//
// A package starts in steps, each of which runs one module. As many steps as give the same result every time
// are run once, when the package loads, and are in its snapshot. Each call runs the rest.

import "./locale.ts";
import "./web/clone.ts";
import "./web/encoding.ts";
import "./web/fetch.ts";
import { parse } from "../shared.js";
import { inOneLine, messageOf, report } from "./failures.ts";
import { STALLED, settle, unfinished } from "./loop.ts";
import { load } from "./modules.ts";
import { hasReadEnvironment } from "./node/process.ts";
import { type Listed, type Reply, type Signature, type Tool, toolsOf, unknownTool } from "./tool.ts";
import { expose } from "./util.ts";

export { exportsOf, namesOf } from "./modules.ts";

Math.random = natives.random;
expose({
  self: globalThis,
  // Zod compiles a checker the first time that a schema is used, and with a fresh instance that is every time.
  __zod_globalConfig: { jitless: true },
});

const steps: string[] = [];
let entry: { name: string; signatures: Map<string, Signature> } | undefined;
let tools: Map<string, Tool> | undefined;
let listing: Listed[] | undefined;
const warnings: string[] = [];

/** Takes a layer's steps. The last layer has `signatures`, and its last step is the package's main module. */
export function add(names: string[], signatures: string | undefined): void {
  steps.push(...names);
  if (signatures) entry = { name: names.at(-1) as string, signatures: new Map(parse(signatures)) };
}

function step(): void {
  // QuickJS searches a list for each module, so a step adds none to that unless it must.
  if (steps.length > 1 && natives.wrapper(steps[0])) {
    load(steps[0]);
    steps.shift();
    return;
  }
  const [namespace, completion] = natives.evaluate(steps[0]);
  settle(completion);
  if (entry && steps.length === 1) tools = toolsOf(namespace, entry.signatures);
  steps.shift();
}

function listAll(): Listed[] {
  if (!tools?.size) throw new Error("it has no tools; export a function, or a tool({ … })");
  listing ??= [...tools.values()].map((tool) => tool.list((warning) => warnings.push(warning.toWellFormed())));
  return listing;
}

/**
 * Runs at most `limit` steps. Listing the tools is the one after the last.
 * It gives the number of steps that were repeatable, unless all were.
 */
export function start(limit: number): [error: string | undefined, repeatable: number | undefined, warnings: string[]] {
  const total = Math.min(limit, steps.length + (entry ? 1 : 0));
  let repeatable: number | undefined;
  for (let count = 0; count < total; count++) {
    let error: string | undefined;
    try {
      if (steps.length > 0) step();
      else listAll();
    } catch (thrown) {
      error = inOneLine(thrown, steps[0] ?? entry?.name);
    }
    if (natives.isImpure()) repeatable ??= count;
    // Libraries start without the package's assets, so what comes after this says nothing of the package.
    if (!entry && repeatable !== undefined) break;
    if (error === undefined) continue;
    const note = hasReadEnvironment() ? "; the environment is empty while a package loads, so check it in a tool" : "";
    return [error + note, undefined, []];
  }
  return [undefined, repeatable, warnings];
}

export function list(): [error: string | undefined, tools: Listed[]] {
  try {
    while (steps.length > 0) step();
    return [undefined, listAll()];
  } catch (thrown) {
    return [report(thrown), []];
  }
}

export function call(name: string, args: string): Reply {
  let reply: Reply;
  let thrown: unknown;
  try {
    while (steps.length > 0) step();
    const all = tools as Map<string, Tool>;
    const tool = all.get(name);
    reply = tool ? settle(tool.call(args)) : unknownTool(name, all);
    const dropped = unfinished();
    if (dropped.length > 0)
      natives.log("warn", `${dropped[0]} was not awaited, and was cancelled when the tool answered`);
  } catch (error) {
    thrown = error;
    if (error !== STALLED) natives.log("error", `Uncaught ${report(error)}`);
    reply = [error === STALLED ? "protocol" : "error", messageOf(error)];
  }
  for (const reason of natives.takeRejections()) {
    if (reason !== thrown) natives.log("error", `Unhandled rejection: ${report(reason)}`);
  }
  return reply;
}
