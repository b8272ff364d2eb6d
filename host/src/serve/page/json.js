// JSON whose numbers keep their digits. `JSON.parse` alone would round 9007199254740993.

const TOKENS = /"(?:[^"\\]|\\.)*"|[[{]\s*[\]}]|[[\]{},:]|[^\s"[\]{},:]+/g;
/** Deeper values are indented no further, or a few bytes of brackets could fill the memory. */
const DEEPEST = 20;

/**
 * The text of each member of an object.
 * @param {string} text
 * @returns {Map<string, string>}
 */
export function members(text) {
  const value = JSON.parse(text);
  if (typeof value !== "object" || value === null || Array.isArray(value)) throw new Error("it is not an object");
  const found = new Map();
  let [depth, start, key, previous] = [0, -1, "", ""];
  for (const { 0: token, index } of text.matchAll(TOKENS)) {
    if (depth === 1 && token === ":") [key, start] = [JSON.parse(previous), index + 1];
    if (depth === 1 && (token === "," || token === "}")) found.set(key, text.slice(start, index).trim());
    depth += Number(token === "{" || token === "[") - Number(token === "}" || token === "]");
    previous = token;
  }
  return found;
}

/** @param {Map<string, string>} members */
export const object = (members) => `{${Array.from(members, ([key, text]) => `${JSON.stringify(key)}:${text}`)}}`;

/**
 * Indents valid JSON.
 * @param {string} text
 */
export function pretty(text) {
  let depth = 0;
  const line = (/** @type {number} */ change) => {
    depth += change;
    return `\n${"  ".repeat(Math.max(0, Math.min(depth, DEEPEST)))}`;
  };
  const spaced = (/** @type {string} */ token) => {
    if (token === "{" || token === "[") return token + line(1);
    if (token === "}" || token === "]") return line(-1) + token;
    if (token === ",") return token + line(0);
    return token === ":" ? ": " : token;
  };
  return Array.from(text.matchAll(TOKENS), ([token]) => spaced(token)).join("");
}
