// Shows the start of a file. Its bytes become text or pixels, and never a document, so an SVG or an HTML
// file is shown as its source.

import { send } from "./api.js";
import { byId, code, make, quiet, say, size, table } from "./dom.js";

const TEXT_BYTES = 256 << 10;
const IMAGE_BYTES = 16 << 20;
const ROWS = 200;
const COLUMNS = 50;
const IMAGES = new Map(Object.entries({ png: "png", jpg: "jpeg", jpeg: "jpeg", gif: "gif", webp: "webp" }));

const dialog = /** @type {HTMLDialogElement} */ (byId("preview"));

/**
 * @param {string} route
 * @param {string} name
 * @param {number} bytes
 */
export async function preview(route, name, bytes) {
  const ending = name.toLowerCase().split(".").at(-1) ?? "";
  const image = IMAGES.get(ending);
  const parts = await (image ? drawImage(route, image, bytes) : drawText(route, ending, bytes));
  say("preview-title", name);
  byId("preview-body").replaceChildren(...parts);
  dialog.showModal();
}

/**
 * @param {string} route
 * @param {number} most
 */
async function start(route, most) {
  const reader = (await send(route, { signal: AbortSignal.timeout(60_000) })).body?.getReader();
  const chunks = [];
  for (let length = 0; reader && length < most; ) {
    const { value } = await reader.read();
    if (!value) break;
    chunks.push(value);
    length += value.length;
  }
  await reader?.cancel();
  return new Blob(chunks).slice(0, most);
}

/**
 * @param {string} route
 * @param {string} format
 * @param {number} bytes
 */
async function drawImage(route, format, bytes) {
  if (bytes > IMAGE_BYTES) return [quiet("This image is too large to preview. Download it instead.")];
  const src = URL.createObjectURL(new Blob([await start(route, IMAGE_BYTES)], { type: `image/${format}` }));
  const image = make("img", { src, alt: "The file's picture" });
  const shown = await image.decode().then(() => image, () => quiet("This file is not a valid image."));
  URL.revokeObjectURL(src);
  return [shown];
}

/**
 * @param {string} route
 * @param {string} ending
 * @param {number} bytes
 */
async function drawText(route, ending, bytes) {
  const data = new Uint8Array(await (await start(route, TEXT_BYTES)).arrayBuffer());
  const text = new TextDecoder(data[0] === 0xff && data[1] === 0xfe ? "utf-16le" : "utf-8").decode(data);
  if (text.includes("\0")) return [quiet("This file is not text. Download it instead.")];
  const notes = bytes > TEXT_BYTES ? [quiet(`This is the first ${size(TEXT_BYTES)} of ${size(bytes)}. `)] : [];
  const rows = ending === "csv" || ending === "tsv" ? readTable(text, ending, bytes > TEXT_BYTES) : [];
  if (rows.length === 0) return [code(text), ...notes];
  if (rows.length > ROWS || rows.some((row) => row.length > COLUMNS)) {
    notes.push(quiet(`At most ${ROWS} rows and ${COLUMNS} columns are shown.`));
  }
  return [table(rows.slice(0, ROWS).map((row) => row.slice(0, COLUMNS))), ...notes];
}

/**
 * Gives no rows if the text can be read in two ways, so that it is shown as it is.
 * @param {string} text
 * @param {string} ending
 * @param {boolean} isCut
 */
function readTable(text, ending, isCut) {
  // Spreadsheets in many countries write `;` for the comma.
  const readings = (ending === "tsv" ? ["\t"] : [",", ";", "\t"])
    .map((separator) => parseRows(text, separator).slice(0, isCut ? -1 : undefined))
    .filter((rows) => rows.some((row) => row.length > 1));
  const even = readings.filter((rows) => rows.every((row) => row.length === rows[0].length));
  return [readings, even].find((all) => all.length === 1)?.[0] ?? [];
}

/**
 * A quoted cell that is never closed runs to the end.
 * @param {string} text
 * @param {string} separator
 */
function parseRows(text, separator) {
  const cell = new RegExp(`(?:"((?:[^"]|"")*)(?:"|$)|([^${separator}\\r\\n]*))(${separator}|\\r\\n?|\\n|$)`, "gy");
  const rows = /** @type {string[][]} */ ([[]]);
  for (const [whole, quoted, plain, end] of text.matchAll(cell)) {
    if (whole === "" && rows.at(-1)?.length === 0) break;
    rows.at(-1)?.push(quoted?.replaceAll('""', '"') ?? plain);
    if (end !== separator) rows.push([]);
  }
  return rows.filter((row) => row.length > 0);
}

byId("close-preview").addEventListener("click", () => dialog.close());
