// Makes and updates elements. Text reaches the page only through `make`, and so only as text nodes.

/** @import { Block } from "./types" */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...(Node | string)} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
export const control = (/** @type {string} */ id) => /** @type {HTMLInputElement} */ (byId(id));
export const quiet = (/** @type {string} */ text) => make("span", { className: "quiet" }, text);
export const problem = (/** @type {string} */ text) => make("p", { className: "problem" }, text);

/** A block that scrolls must be reachable by the keyboard. */
export const code = (/** @type {string} */ text) => make("pre", { tabIndex: 0 }, text);

/** @param {string} word */
export const status = (word, text = word) => make("span", { className: `status ${word}` }, text);

/**
 * @param {string} text
 * @param {() => unknown} onclick
 * @param {Partial<HTMLButtonElement>} [properties]
 */
export const link = (text, onclick, properties) =>
  make("button", { type: "button", className: "link", onclick, ...properties }, text);

/** @param {Block} block */
export function drawBlock(block) {
  if (block.type !== "image") return code(block.text ?? "");
  return make("img", { src: `data:${block.mimeType};base64,${block.data}`, alt: "An image from the tool" });
}

/** @param {string[][]} rows The first has the headings. */
export function table([headings, ...rows]) {
  const cells = (/** @type {"th" | "td"} */ tag, /** @type {string[]} */ row) =>
    make("tr", {}, ...row.map((text) => make(tag, {}, text)));
  const body = make("table", {}, cells("th", headings), ...rows.map((row) => cells("td", row)));
  return make("div", { className: "table", tabIndex: 0 }, body);
}

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(bytes || 1) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

/**
 * Sets text only if it differs, so that a screen reader does not repeat it.
 * @param {string} id
 * @param {string} text
 */
export function say(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

/** @type {WeakMap<Element, string>} */
const drawnFrom = new WeakMap();

/**
 * Shows `items`. The elements of those that have not changed stay, open or focused as they were.
 * @template T
 * @param {string} id
 * @param {T[]} items
 * @param {(item: T) => HTMLElement} draw
 */
export function show(id, items, draw) {
  const list = byId(id);
  const focused = list.contains(document.activeElement) ? document.activeElement : null;
  const wanted = new Map(items.map((item) => [JSON.stringify(item), item]));
  const shown = new Map(Array.from(list.children, (child) => [drawnFrom.get(child) ?? "", child]));
  for (const [key, child] of shown) if (!wanted.has(key)) child.remove();
  let next = list.firstElementChild;
  for (const [key, item] of wanted) {
    const child = shown.get(key) ?? draw(item);
    drawnFrom.set(child, key);
    if (child === next) next = next.nextElementSibling;
    else list.insertBefore(child, next);
  }
  if (focused && !focused.isConnected) {
    const name = (/** @type {Element} */ element) => element.ariaLabel ?? element.textContent;
    const controls = Array.from(list.querySelectorAll("button, a, summary"));
    /** @type {HTMLElement | undefined} */ (controls.find((other) => name(other) === name(focused)))?.focus();
  }
}

/**
 * Asks before something is lost.
 * @param {string} question
 * @param {string} verb
 * @returns {Promise<boolean>}
 */
export function confirmed(question, verb = "Delete") {
  const dialog = /** @type {HTMLDialogElement} */ (byId("confirm"));
  say("question", question);
  say("yes", verb);
  byId("no").onclick = () => dialog.close();
  byId("yes").onclick = () => dialog.close("yes");
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue === "yes");
  });
}
