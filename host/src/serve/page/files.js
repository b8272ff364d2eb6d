// One folder of one session, and what can be done with its files.

/** @import { Entry } from "./types" */

import { ask, changed, Refused, route, send, url } from "./api.js";
import { byId, confirmed, control, link, make, problem, quiet, say, show, size } from "./dom.js";
import { preview } from "./preview.js";

const HOME = "/volume/tmp";
const MOST_SHOWN = 1000;

/** @type {{session: string, folder: string}} */
let place = JSON.parse(sessionStorage.getItem("place") ?? JSON.stringify({ session: "", folder: HOME }));
/** @type {Entry[]} */
let entries = [];

const baseName = (/** @type {string} */ path) => path.slice(path.lastIndexOf("/") + 1);

/** Runs what the user asked for, and says how it ended. */
async function attempt(/** @type {() => Promise<string>} */ action) {
  try {
    say("files-note", await action());
  } catch (error) {
    byId("files-note").replaceChildren(problem(error.message));
  }
  changed();
}

/** @param {string} session */
export function open(session, folder = HOME) {
  return attempt(async () => {
    route(session);
    place = { session, folder };
    sessionStorage.setItem("place", JSON.stringify(place));
    entries = [];
    draw();
    byId("files-title").focus();
    return "";
  });
}

/** @param {string | null} usual The session to start in. */
export async function refreshFiles(usual) {
  place.session ||= usual ?? "";
  const asked = place;
  const listed = !asked.session ? [] : await ask(route(asked.session, asked.folder)).catch((error) => {
    if (!(error instanceof Refused)) throw error;
    // A session or a folder comes into being with its first file.
    if (error.status !== 404) byId("files-note").replaceChildren(problem(error.message));
    return [];
  });
  if (asked !== place) return;
  entries = listed;
  draw();
}

function draw() {
  const { session, folder } = place;
  say("files-title", session ? `Files of ${session}` : "Files");
  const parts = folder.split("/");
  const folders = parts.slice(1).map((_, index) => ({ session, path: parts.slice(0, index + 2).join("/") }));
  show("crumbs", folders, ({ path }) => make("span", {}, " / ", link(baseName(path), () => open(session, path))));
  const rows = entries.slice(0, MOST_SHOWN).map((entry) => ({ session, entry, more: 0 }));
  if (entries.length > MOST_SHOWN) rows.push({ ...rows[0], more: entries.length - MOST_SHOWN });
  show("files", rows, ({ entry, more }) => (more ? make("li", {}, quiet(`And ${more} more.`)) : drawEntry(session, entry)));
  control("upload").disabled = !session || folder === "/volume";
}

/**
 * @param {string} session
 * @param {Entry} entry
 */
function drawEntry(session, { path, type, bytes }) {
  const [name, where] = [baseName(path), route(session, path)];
  const remove = link("Delete", () => erase(where, name, type === "directory"), { className: "link danger", ariaLabel: `Delete ${name}` });
  if (type === "directory") return make("li", {}, link(`${name}/`, () => open(session, path)), remove);
  const show = link(name, () => attempt(() => preview(where, name, bytes ?? 0).then(() => "")));
  // With `download`, a file that has gone cannot replace the page with its error.
  const save = make("a", { href: url(where), download: name, ariaLabel: `Download ${name}` }, "Download");
  return make("li", {}, show, quiet(size(bytes ?? 0)), save, remove);
}

/**
 * @param {string} where
 * @param {string} name
 * @param {boolean} hasContents
 */
async function erase(where, name, hasContents) {
  if (!(await confirmed(`Delete ${name}${hasContents ? " and all its files" : ""}? This cannot be undone.`))) return;
  await attempt(async () => {
    await send(where, { method: "DELETE", signal: null });
    byId("files-title").focus();
    return `Deleted ${name}.`;
  });
}

async function upload() {
  const [{ session, folder }, files] = [place, Array.from(control("upload").files ?? [])];
  control("upload").value = "";
  // A tool may have written a file since the list was drawn.
  /** @type {Entry[]} */
  const present = await ask(route(session, folder)).catch(() => entries);
  const done = [];
  for (const file of files) {
    const path = `${folder}/${file.name}`;
    if (present.some((entry) => entry.path === path) && !(await confirmed(`Replace ${file.name}?`, "Replace"))) continue;
    say("files-note", `Uploading ${file.name}…`);
    await send(route(session, path), { method: "PUT", body: file, signal: null }).catch((error) => {
      throw new Error(`${file.name} was not uploaded: ${error.message}`);
    });
    done.push(path);
  }
  return done.length ? `Uploaded ${done.join(", ")}.` : "";
}

byId("open").addEventListener("submit", (event) => {
  event.preventDefault();
  open(control("open-name").value.trim());
});
byId("upload").addEventListener("change", () => attempt(upload));
byId("delete-session").addEventListener("click", () => {
  if (place.session) erase(route(place.session), `the session ${place.session}`, true);
});
