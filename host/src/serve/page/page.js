// Guests' text reaches the page only through `make`, and so only as text nodes.

/**
 * @typedef {{type?: string, properties?: Record<string, Schema>, required?: string[], enum?: unknown[]}} Schema
 * @typedef {{name: string, description?: string, inputSchema: Schema}} Tool
 * @typedef {{name: string, state: string, served: boolean, error?: string, abi?: string, tools: Tool[]}} Package
 * @typedef {{id: string, package: string, tool: string, session: string, status: string, startedMs: number, elapsedMs: number}} Call
 * @typedef {{type: string, text?: string, mimeType?: string, data?: string}} Block
 * @typedef {{name: string, bytes?: number}} Session
 * @typedef {{path: string, type: string, bytes: number}} Entry
 */

const byId = (/** @type {string} */ id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

/** @type {Map<string, Tool>} */
let tools = new Map();

/**
 * @param {string} tag
 * @param {Record<string, unknown>} properties
 * @param {...(Node | string)} children
 */
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const quiet = (/** @type {string} */ text) => make("span", { className: "quiet" }, ` ${text}`);
const status = (/** @type {string} */ word) => make("span", { className: `status ${word}` }, ` ${word} `);
const problem = (/** @type {unknown} */ error) =>
  make("p", { className: "problem" }, error instanceof Error ? error.message : String(error));

/** @param {number} bytes */
function size(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(bytes || 1) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

/**
 * @param {string} path
 * @param {RequestInit} [options]
 */
async function ask(path, options) {
  // A URL with a token in it, as ours may be, cannot be fetched.
  const response = await fetch(new URL(path, location.origin + location.pathname), options);
  const body = await response.json();
  if (!response.ok || body.error) throw new Error(body.message ?? body.error.message);
  return body;
}

/**
 * A heading that asks for its contents whenever it is opened.
 * @param {(Node | string)[]} heading
 * @param {() => Promise<Node[]>} contents
 */
function disclosure(heading, contents) {
  const inside = make("div", {});
  const details = make("details", {}, make("summary", {}, ...heading), inside);
  details.addEventListener("toggle", async () => {
    if (details.hasAttribute("open")) inside.replaceChildren(...(await contents().catch((error) => [problem(error)])));
  });
  return details;
}

/**
 * Shows `items`, and leaves alone those that are there, which may be open.
 * @template T
 * @param {string} id
 * @param {T[]} items
 * @param {(item: T) => HTMLElement} draw
 * @param {(item: T) => string} keyOf
 * @returns {boolean} Whether anything changed.
 */
function show(id, items, draw, keyOf = JSON.stringify) {
  const list = byId(id);
  const keys = items.map(keyOf);
  const shown = new Map(Array.from(list.children, (child) => [child.getAttribute("data-key") ?? "", child]));
  for (const [key, child] of shown) if (!keys.includes(key)) child.remove();
  items.forEach((item, index) => {
    if (shown.has(keys[index])) return;
    const child = draw(item);
    child.setAttribute("data-key", keys[index]);
    list.insertBefore(child, list.children[index] ?? null);
  });
  return keys.join() !== [...shown.keys()].join();
}

/** @param {Block} block */
function drawBlock(block) {
  if (block.type !== "image") return make("pre", {}, block.text ?? "");
  return make("img", { src: `data:${block.mimeType};base64,${block.data}`, alt: "An image from the tool" });
}

/** @param {Package} item */
function drawPackage(item) {
  const note = item.served ? (item.abi ?? "") : "gateway only";
  const drawTool = (/** @type {Tool} */ tool) => [
    make("button", { className: "tool", type: "button", onclick: () => choose(tool.name) }, tool.name),
    make("p", { className: "quiet brief", title: tool.description ?? "" }, tool.description ?? ""),
  ];
  return make(
    "div",
    {},
    make("h3", {}, item.name, status(item.state), quiet(note)),
    ...(item.error ? [problem(item.error)] : []),
    ...(item.served ? item.tools.flatMap(drawTool) : []),
  );
}

/** @param {Call} call */
function drawCall(call) {
  const when = new Date(call.startedMs).toLocaleTimeString();
  const facts = quiet(`${call.session} · ${when} · ${call.elapsedMs.toFixed(1)} ms`);
  return disclosure([status(call.status), `${call.package} ${call.tool}`, facts], async () => {
    const { args, report } = await ask(`calls/${call.id}`);
    /** @type {{level: string, message: string}[]} */
    const logs = report?.logs ?? [];
    const parts = {
      Arguments: args,
      Result: report && (report.message ?? JSON.stringify(report.value, null, 2)),
      Logs: logs.map((log) => `${log.level}: ${log.message}`).join("\n"),
    };
    const texts = Object.entries(parts).flatMap(([name, text]) => (text ? [quiet(name), make("pre", {}, text)] : []));
    return [...texts, ...(report?.content ?? []).map(drawBlock)];
  });
}

/**
 * @param {string} session
 * @param {string} path
 * @returns {Promise<Node[]>}
 */
async function drawFolder(session, path) {
  const url = (/** @type {string} */ path) => `sessions/${session}${path.split("/").map(encodeURIComponent).join("/")}`;
  /** @type {Entry[]} */
  const entries = await ask(url(path));
  const drawn = entries.slice(0, 1000).map((entry) => {
    const name = entry.path.slice(entry.path.lastIndexOf("/") + 1);
    if (entry.type === "directory") return disclosure([`${name}/`], () => drawFolder(session, entry.path));
    return make("p", {}, make("a", { href: url(entry.path) }, name), quiet(size(entry.bytes)));
  });
  if (entries.length > drawn.length) drawn.push(quiet(`And ${entries.length - drawn.length} more.`));
  return drawn.length ? drawn : [quiet("Empty.")];
}

/** @param {Session} session */
const drawSession = ({ name }) => disclosure([name, quiet("")], () => drawFolder(name, "/volume"));

/**
 * A value to start from.
 * @param {Schema} [schema]
 * @returns {unknown}
 */
function blank(schema) {
  if (schema?.type === "object") {
    return Object.fromEntries((schema.required ?? []).map((name) => [name, blank(schema.properties?.[name])]));
  }
  /** @type {Record<string, unknown>} */
  const empty = { string: "", integer: 0, number: 0, boolean: false, array: [] };
  return schema?.enum?.[0] ?? empty[schema?.type ?? ""] ?? null;
}

/** @param {string} name */
function choose(name) {
  const tool = tools.get(name);
  byId("tool").value = name;
  byId("about").textContent = tool?.description ?? "";
  byId("args").value = JSON.stringify(blank(tool?.inputSchema) ?? {}, null, 2);
}

/** @param {Event} event */
async function send(event) {
  event.preventDefault();
  const [name, session, args] = ["tool", "session", "args"].map((id) => byId(id).value.trim());
  byId("send").disabled = true;
  try {
    // Only checked: the text itself is sent, so that large numbers keep their digits.
    if (JSON.parse(args)?.constructor !== Object) throw new Error("The arguments must be a JSON object.");
    const { result } = await ask(session ? `sessions/${encodeURIComponent(session)}/mcp` : "mcp", {
      method: "POST",
      headers: { "content-type": "application/json", accept: "application/json, text/event-stream" },
      body: `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":${JSON.stringify(name)},"arguments":${args}}}`,
    });
    byId("result").replaceChildren(make("p", {}, status(result.isError ? "error" : "ok")), ...result.content.map(drawBlock));
  } catch (error) {
    byId("result").replaceChildren(problem(error));
  }
  byId("send").disabled = false;
  await refresh();
}

async function refresh() {
  try {
    /** @type {[Package[], Call[], Session[]]} */
    const [packages, calls, sessions] = await Promise.all([ask("packages"), ask("calls"), ask("sessions")]);
    if (show("packages", packages, drawPackage)) {
      const chosen = byId("tool").value;
      const served = packages.filter((item) => item.served && item.state === "ready");
      tools = new Map(served.flatMap((item) => item.tools).map((tool) => [tool.name, tool]));
      byId("tool").replaceChildren(...Array.from(tools.keys(), (name) => new Option(name)));
      if (tools.has(chosen)) byId("tool").value = chosen;
      else choose(byId("tool").value);
    }
    show("calls", calls, drawCall);
    if (show("sessions", sessions, drawSession, ({ name }) => name)) {
      byId("names").replaceChildren(...sessions.map(({ name }) => new Option(name)));
    }
    document.querySelectorAll("#sessions > details > summary > .quiet").forEach((note, index) => {
      const { bytes } = sessions[index];
      note.textContent = bytes === undefined ? " not responding" : ` ${size(bytes)}`;
    });
    byId("problem").textContent = "";
  } catch (error) {
    byId("problem").replaceChildren("The server cannot be read: ", problem(error).textContent ?? "");
  }
}

byId("tool").addEventListener("change", () => choose(byId("tool").value));
byId("try").addEventListener("submit", send);
setInterval(() => document.hidden || refresh(), 2000);
refresh();
