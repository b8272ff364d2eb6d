// Starts the page, and keeps each of its parts up to date.

/** @import { Status } from "./types" */

import { ask, Unavailable } from "./api.js";
import { refreshCalls } from "./calls.js";
import { control, make, say, show } from "./dom.js";
import { refreshFiles } from "./files.js";
import { refreshPackages } from "./packages.js";
import { refreshSessions } from "./sessions.js";

const INTERVAL_MS = 2000;

async function refreshStatus() {
  /** @type {Status} */
  const { token, subject, session, problems } = await ask("status");
  const name = subject ?? token;
  say("viewer", name === null ? "" : `Signed in as ${name}`);
  control("session").placeholder = session ?? "";
  show("problems", problems, ({ of, message }) => make("li", {}, make("strong", {}, `${of}: `), message));
  await refreshFiles(session);
}

let isRefreshing = false;
let isWantedAgain = false;

/** One refresh runs at a time, so a server that hangs is not sent more and more. */
async function refresh() {
  isWantedAgain = isRefreshing;
  if (isRefreshing) return;
  isRefreshing = true;
  const results = await Promise.allSettled([refreshStatus(), refreshPackages(), refreshCalls(), refreshSessions()]);
  const errors = results.flatMap((result) => (result.status === "rejected" ? [result.reason] : []));
  const error = errors.find((error) => error instanceof Unavailable) ?? errors[0];
  say("notice", error ? `${error.message} What is shown may be out of date.` : "");
  isRefreshing = false;
  if (isWantedAgain) refresh();
}

document.addEventListener("changed", refresh);
document.addEventListener("visibilitychange", refresh);
setInterval(() => document.hidden || isRefreshing || refresh(), INTERVAL_MS);
refresh();
