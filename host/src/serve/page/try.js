// Calls a tool with what the user has typed.

/** @import { Package, Tool } from "./types" */
/** @import { Field } from "./fields.js" */

import { ask, changed, json, route, send } from "./api.js";
import { byId, control, drawBlock, make, problem, say, show, status } from "./dom.js";
import { fieldsOf, isJson } from "./fields.js";
import { members, object, pretty } from "./json.js";

/**
 * What has been typed for one tool. A field's JSON may be unfinished, so each member is kept apart.
 * @typedef {{raw?: string, members: [string, string][]}} Draft
 */

/** @type {Map<string, Tool & {package: string}>} */
let tools = new Map();
/** @type {Field[]} */
let fields = [];
/** The tool as the form was drawn for it. */
let drawn = "";
/** @type {AbortController | null} */
let running = null;

const chosen = () => control("tool").value;
const draft = () => /** @type {Draft} */ (JSON.parse(sessionStorage.getItem(`draft ${chosen()}`) ?? '{"members":[]}'));
const keep = (/** @type {Draft} */ draft) => sessionStorage.setItem(`draft ${chosen()}`, JSON.stringify(draft));

/** @param {Package[]} packages */
export function offer(packages) {
  tools = new Map(packages.flatMap((item) => item.tools.map((tool) => [tool.name, { ...tool, package: item.name }])));
  show("tool", [...tools.keys()], (name) => new Option(name, name));
  const last = sessionStorage.getItem("tool") ?? "";
  if (tools.has(last)) control("tool").value = last;
  if (drawn !== JSON.stringify(tools.get(chosen()))) drawForm();
}

/** @param {string} name */
export function choose(name) {
  control("tool").value = name;
  switchTool();
  byId("try").scrollIntoView({ block: "start" });
  (control("as-json").checked ? byId("args") : (fields[0]?.input ?? byId("send"))).focus({ preventScroll: true });
}

function switchTool() {
  sessionStorage.setItem("tool", chosen());
  forgetResult();
  drawForm();
}

function forgetResult() {
  byId("older").replaceChildren();
  if (!running) byId("result").replaceChildren();
}

function drawForm() {
  const [tool, { raw, members }] = [tools.get(chosen()), draft()];
  drawn = JSON.stringify(tool);
  say("about", tool?.description ?? "");
  fields = fieldsOf(tool?.inputSchema ?? {}, new Map(members));
  byId("fields").replaceChildren(...fields.map((field) => field.element));
  control("as-json").checked = raw !== undefined;
  byId("fields").hidden = raw !== undefined;
  byId("raw").hidden = raw === undefined;
  control("args").value = raw ?? "";
  for (const { input } of fields) input.disabled = raw !== undefined;
}

/** Members that the form has no field for are kept. */
function typedMembers() {
  const all = new Map(draft().members);
  for (const { name, read } of fields) {
    const text = read();
    if (text === undefined) all.delete(name);
    else all.set(name, text);
  }
  return all;
}

/** Throws if they are not valid. */
function typedArguments() {
  if (control("as-json").checked) {
    try {
      return members(control("args").value);
    } catch (error) {
      throw new Error(`The arguments must be a JSON object: ${error.message}`);
    }
  }
  for (const { name, input, read } of fields) {
    if (!isJson(read() ?? "0")) {
      input.focus();
      throw new Error(`“${name}” is not valid JSON. Text in it needs quotes.`);
    }
  }
  return typedMembers();
}

function switchEditor() {
  const wantsJson = control("as-json").checked;
  // The arguments are read from the editor that is being left.
  control("as-json").checked = !wantsJson;
  try {
    const typed = typedArguments();
    keep({ members: [...typed], raw: wantsJson ? pretty(object(typed)) : undefined });
    drawForm();
  } catch (error) {
    byId("result").replaceChildren(problem(error.message));
  }
}

/** @param {AbortController | null} call */
function setRunning(call) {
  running = call;
  // A button that is disabled would lose the focus.
  byId("send").ariaDisabled = String(call !== null);
  if (document.activeElement === byId("cancel")) byId("send").focus();
  byId("cancel").hidden = call === null;
}

/** @param {Event} event */
async function call(event) {
  event.preventDefault();
  if (running) return;
  const [name, session, controller] = [chosen(), control("session").value.trim(), new AbortController()];
  const finish = (/** @type {string} */ word, /** @type {Node[]} */ ...parts) =>
    byId("result").replaceChildren(make("p", {}, status(word), ` ${name}`), ...parts);
  forgetResult();
  try {
    const params = `{"name":${JSON.stringify(name)},"arguments":${object(typedArguments())}}`;
    const path = session ? `${route(session)}/mcp` : "mcp";
    setRunning(controller);
    byId("result").replaceChildren(make("p", {}, status("running", "Running"), ` ${name}`));
    const { result, error } = await send(path, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: `{"jsonrpc":"2.0","id":${Date.now()},"method":"tools/call","params":${params}}`,
      signal: controller.signal,
    }).then(json);
    if (error) throw new Error(error.message);
    if (session) await noteOlderVersion(session, name).catch(() => {});
    finish(result.isError ? "error" : "ok", ...result.content.map(drawBlock));
  } catch (error) {
    if (controller.signal.aborted) finish("cancelled");
    else finish("failed", problem(error.message));
  }
  setRunning(null);
  changed();
}

/**
 * @param {string} session
 * @param {string} tool
 */
async function noteOlderVersion(session, tool) {
  /** @type {{package: string}[]} */
  const older = await ask(`${route(session)}/versions`);
  const own = older.find((it) => it.package === tools.get(tool)?.package);
  if (!own) return;
  const onclick = async () => {
    const upgraded = send(`${route(session)}/versions`, { method: "DELETE" });
    const note = await upgraded.then(() => `The session ${session} now gets the newest versions.`, (error) => error.message);
    byId("result").replaceChildren();
    say("older", note);
    byId("send").focus();
  };
  const text = `The session ${session} keeps an older version of ${own.package}, and that is what ran. `;
  byId("older").replaceChildren(make("p", { className: "warning" }, text, make("button", { type: "button", onclick }, "Upgrade")));
}

control("session").value = sessionStorage.getItem("session") ?? "";
byId("session").addEventListener("input", () => {
  sessionStorage.setItem("session", control("session").value);
  forgetResult();
});
byId("tool").addEventListener("change", switchTool);
byId("fields").addEventListener("input", () => keep({ members: [...typedMembers()] }));
byId("args").addEventListener("input", () => keep({ members: [], raw: control("args").value }));
byId("as-json").addEventListener("change", switchEditor);
byId("call").addEventListener("submit", call);
byId("cancel").addEventListener("click", () => running?.abort());
// A quick call can end between the two clicks of a double click.
byId("send").addEventListener("click", (event) => event.detail > 1 && event.preventDefault());
