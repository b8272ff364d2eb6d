// The packages, with their tools, and what each needs beside what it is granted.

/** @import { Needs, Package } from "./types" */

import { ask } from "./api.js";
import { link, make, problem, show, status, table } from "./dom.js";
import { choose, offer } from "./try.js";

/** @type {Package[]} */
let packages = [];

export const runsScripts = (/** @type {string | null} */ name) =>
  packages.some((item) => item.name === name && item.runsScripts);

export async function refreshPackages() {
  packages = await ask("packages");
  show("packages", packages, draw);
  offer(packages.filter((item) => item.served && item.state === "ready"));
}

/** @param {Package} item */
function draw(item) {
  const state = item.stale ? status("stale", "last good version") : status(item.state);
  const section = make("div", {}, make("h3", {}, `${item.name} `, state));
  const warn = (/** @type {string} */ text) => section.append(make("p", { className: "warning" }, text));
  if (item.stale) warn("The newest version did not load, so the last good version is serving.");
  if (item.error) section.append(problem(item.error));
  for (const need of item.ungranted ?? []) warn(`It needs ${need}, which is not granted.`);
  if (!item.served) section.append(make("p", { className: "quiet" }, "Only other packages can call it."));
  for (const { name, description = "" } of item.served && item.state === "ready" ? item.tools : []) {
    section.append(link(name, () => choose(name)), make("p", { className: "quiet brief", title: description }, description));
  }
  if (item.needs || item.granted) {
    section.append(make("details", {}, make("summary", { className: "quiet" }, "Needs and grants"), drawNeeds(item)));
  }
  return section;
}

/** @param {Package} item */
function drawNeeds({ needs, granted }) {
  const column = (/** @type {Needs | null} */ it) =>
    it
      ? [...[it.hosts, it.credentials, it.gateway].map((all) => all.join(", ") || "None"), it.data ? "Yes" : "No"]
      : Array(4).fill("Not declared");
  const columns = [["Of", "Hosts", "Credentials", "Tools", "Data"], ["Needs", ...column(needs)]];
  if (granted) columns.push(["Granted", ...column(granted)]);
  return table(columns[0].map((_, row) => columns.map((cells) => cells[row])));
}
