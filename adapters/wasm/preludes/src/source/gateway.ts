// `tools`, through which a package calls others.

import { anyName, encode, parse } from "../shared.js";
import { ready } from "./loop.ts";
import { Slots } from "./util.ts";

/** A problem that the model is told of, or that another tool reported. */
export class ToolError extends Error {
  static {
    ToolError.prototype.name = "ToolError";
  }
}

/** The host runs no more than this many at once, and would count the arguments of the rest. */
const slots = new Slots(16);

async function call(tool: string, args: unknown = {}): Promise<unknown> {
  // The error is made before any waiting, so that its stack has the author's line.
  const error = new ToolError();
  const json = encode(args);
  const turn = slots.take();
  if (turn) await turn;
  const id = natives.startCall(tool.toWellFormed(), json);
  await ready(id, `a call to ${tool}`);
  slots.release();
  const [status, text] = natives.finishCall(id);
  if (status === "ok") return parse(text);
  throw Object.assign(error, { message: status === "crash" ? `${tool} stopped: ${text}` : text, tool, status });
}

/** `tools.A.B` is the tool `A_B`, and `tools.A` can be called too, for a name that has no such parts. */
export const tools = anyName((first) =>
  anyName(
    (second) => (args: unknown) => call(`${first}_${second}`, args),
    (args: unknown) => call(first, args),
  ),
);
