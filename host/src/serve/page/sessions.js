// The list of sessions, a page at a time.

/** @import { Session } from "./types" */

import { ask, changed } from "./api.js";
import { byId, control, link, make, quiet, show, size } from "./dom.js";
import { open } from "./files.js";

/** The server measures each session that it lists, and this list is asked for often. */
const PAGE = 50;

/** The last name of each page before this one. */
let before = /** @type {string[]} */ ([]);
/** The last name of this page, if another follows. */
let last = "";

const query = () =>
  `${new URLSearchParams({ contains: control("session-filter").value.trim(), after: before.at(-1) ?? "", limit: `${PAGE + 1}` })}`;

export async function refreshSessions() {
  const asked = query();
  /** @type {Session[]} */
  const listed = await ask(`sessions?${asked}`);
  if (asked !== query()) return;
  const sessions = listed.slice(0, PAGE);
  last = listed.length > PAGE ? sessions[PAGE - 1].name : "";
  show("sessions", sessions.map(({ name, bytes }) => ({ name, bytes })), draw);
  show("names", sessions.map(({ name }) => name), (name) => new Option(name));
  byId("paging").hidden = !last && before.length === 0;
  byId("earlier").ariaDisabled = String(before.length === 0);
  byId("later").ariaDisabled = String(!last);
}

/** @param {Session} session */
const draw = ({ name, bytes }) =>
  make("li", {}, link(name, () => open(name)), quiet(bytes === undefined ? "not responding" : size(bytes)));

/** @param {string[]} pages */
function turnTo(pages) {
  [before, last] = [pages, ""];
  changed();
}

byId("session-filter").addEventListener("input", () => turnTo([]));
byId("earlier").addEventListener("click", () => turnTo(before.slice(0, -1)));
byId("later").addEventListener("click", () => last && turnTo([...before, last]));
