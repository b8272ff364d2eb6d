// Requests to the server, and what to tell the user when one fails.

/** A session's list may take five seconds to answer. */
export const PATIENCE_MS = 8000;

/** It is sent as the id of an MCP client, by which a balancer keeps this page on one replica. */
const CLIENT = sessionStorage.getItem("client") ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
sessionStorage.setItem("client", CLIENT);

/** A failure of every request, and not of one in particular. */
export class Unavailable extends Error {}

export class Refused extends Error {
  /**
   * @param {string} message
   * @param {number} status
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** The page's own URL may have a token in it, and such a URL cannot be fetched. */
export const url = (/** @type {string} */ path) => new URL(path, location.origin + location.pathname).href;

/**
 * Gives only a response that succeeded.
 * @param {string} path
 * @param {RequestInit} [options]
 */
export async function send(path, { signal = AbortSignal.timeout(PATIENCE_MS), headers, ...options } = {}) {
  const ours = { "witling-page": "1", "mcp-session-id": CLIENT };
  const response = await fetch(url(path), { ...options, signal, headers: { ...ours, ...headers } }).catch(lost);
  if (response.ok) return response;
  if (response.status === 401) throw new Unavailable("The token is no longer accepted. Reload the page to give another.");
  // A proxy's errors are not JSON.
  const body = await response.json().catch(() => null);
  const message = body?.message ?? body?.error?.message;
  if (message === undefined) throw new Unavailable(`The server cannot be reached (status ${response.status}).`);
  throw new Refused(message, response.status);
}

/**
 * @param {Error} error
 * @returns {never}
 */
function lost(error) {
  if (error.name === "AbortError") throw error;
  throw new Unavailable(error.name === "TimeoutError" ? "The server is not answering." : "The server cannot be reached.");
}

export const json = (/** @type {Response} */ response) => response.json().catch(lost);
export const ask = (/** @type {string} */ path) => send(path).then(json);

/**
 * The route of a session, or of a path on its volume.
 * @param {string} session
 */
export function route(session, path = "") {
  // A browser would resolve the name `..` before the server could refuse it.
  if (!/^\w[\w.-]*$/.test(session)) {
    throw new Error("A session's name has only letters, digits, “.”, “_” and “-”, and does not start with “.” or “-”.");
  }
  return `sessions/${session}${path.split("/").map(encodeURIComponent).join("/")}`;
}

/** Has every part of the page look again, after the user has changed something. */
export const changed = () => document.dispatchEvent(new Event("changed"));
