// The latest calls, and all that is known of each.

/** @import { Call, Report } from "./types" */

import { json, send } from "./api.js";
import { byId, code, control, drawBlock, make, problem, quiet, say, show, status } from "./dom.js";
import { members, pretty } from "./json.js";
import { runsScripts } from "./packages.js";

/** @type {Call[]} */
let calls = [];

export async function refreshCalls() {
  const response = await send("calls");
  calls = await json(response);
  say("replica", `From the server ${response.headers.get("witling-replica")}. Any other replica has calls of its own.`);
  filter();
}

function filter() {
  const words = control("call-filter").value.toLowerCase().split(" ");
  const isShown = (/** @type {Call} */ call) => {
    const facts = [`${call.package}__${call.tool}`, call.session, call.token, call.subject, call.status, call.kind, call.id];
    const text = facts.join(" ").toLowerCase();
    return words.every((word) => text.includes(word)) && !(control("only-failed").checked && call.status === "ok");
  };
  show("calls", calls.filter(isShown), draw);
}

/** @param {Call} call */
function draw(call) {
  const time = new Date(call.startedMs).toLocaleTimeString();
  const facts = [call.session, call.subject ?? call.token, time, `${call.elapsedMs.toFixed(1)} ms`].filter(Boolean);
  const outcome = status(call.status, call.kind ? `${call.status} (${call.kind})` : call.status);
  const summary = make("summary", {}, outcome, ` ${call.package ?? ""} ${call.tool} `, quiet(facts.join(" · ")));
  if (call.newestDigest) summary.append(" ", status("stale", "older version"));
  const inside = make("div", {});
  const details = make("details", {}, summary, inside);
  details.addEventListener("toggle", async () => {
    if (details.open) inside.replaceChildren(...(await drawWhole(call).catch((error) => [problem(error.message)])));
  });
  return details;
}

/** @param {Call} call */
async function drawWhole(call) {
  const text = await (await send(`calls/${call.id}`)).text();
  /** @type {{args: string, report: Report | null}} */
  const { args, report } = JSON.parse(text);
  const value = report ? members(members(text).get("report") ?? "{}").get("value") : undefined;
  const script = runsScripts(call.package) && args ? JSON.parse(args).code : undefined;
  const ended = typeof script === "string" && value ? members(value) : undefined;
  const gateway = (call.gateway ?? []).map((it) => `${"  ".repeat(Math.max(it.depth - 1, 0))}${it.tool}: ${it.status}`);
  const omitted = call.gatewayCalls - gateway.length;
  const parts = {
    Refused: call.reason,
    ...(typeof script === "string" ? { Script: script } : { Arguments: pretty(args) }),
    Output: JSON.parse(ended?.get("output") ?? '""'),
    Result: report?.message ?? pretty(ended?.get("value") ?? value ?? ""),
    "Gateway calls": [...gateway, ...(omitted > 0 ? [`and at least ${omitted} more`] : [])].join("\n"),
    Stderr: report?.stderr,
    Logs: report?.logs?.map((log) => `${log.level}: ${log.package ? `[${log.package}] ` : ""}${log.message}`).join("\n"),
    Trace: call.traceId,
  };
  const texts = Object.entries(parts).flatMap(([name, text]) => (text ? [quiet(name), code(text)] : []));
  return [...texts, ...(report?.content ?? []).map(drawBlock), quiet(`Call ${call.id}`)];
}

byId("call-filter").addEventListener("input", filter);
byId("only-failed").addEventListener("change", filter);
