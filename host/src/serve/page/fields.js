// A form for a tool's arguments, made from its schema.
//
// Arguments are kept as the JSON text of each member, so that numbers keep their digits. A field that is
// left empty gives no member. What the schema does not describe simply is typed as JSON.

/** @import { Schema } from "./types" */

import { make, quiet } from "./dom.js";

/**
 * @typedef {object} Field
 * @property {string} name
 * @property {HTMLElement} element
 * @property {HTMLSelectElement | HTMLTextAreaElement | HTMLInputElement} input
 * @property {() => string | undefined} read Gives the member's JSON, which may be invalid.
 */

/**
 * @param {Schema} schema
 * @param {Map<string, string>} values
 * @returns {Field[]}
 */
export function fieldsOf({ properties = {}, required = [] }, values) {
  // What must be given comes first, in its author's order.
  const names = new Set([...required.filter((name) => Object.hasOwn(properties, name)), ...Object.keys(properties)]);
  return [...names].map((name, index) => {
    const schema = properties[name];
    const isRequired = required.includes(name);
    const { input, read, kind } = editor(schema, values.get(name), isRequired);
    const facts = [kind, isRequired ? "required" : "optional"];
    if (schema.default !== undefined) facts.push(`${JSON.stringify(schema.default)} by default`);
    const hint = Object.assign(quiet(`${schema.description ?? ""} (${facts.join(", ")})`), { id: `hint-${index}` });
    input.id = `field-${index}`;
    input.setAttribute("aria-describedby", hint.id);
    const element = make("div", { className: "field" }, make("label", { htmlFor: input.id }, name), input, hint);
    return { name, element, input, read };
  });
}

/**
 * @param {Schema} schema
 * @param {string | undefined} json
 * @param {boolean} isRequired
 */
function editor(schema, json, isRequired) {
  const types = [schema.type].flat().filter((type) => type !== "null");
  const type = types.length === 1 ? types[0] : undefined;
  const choices = (schema.enum ?? (type === "boolean" ? [true, false] : null))?.map((choice) => JSON.stringify(choice));
  if (choices && (json === undefined || choices.includes(json))) {
    const label = (/** @type {string} */ choice) => (choice.startsWith('"') ? JSON.parse(choice) : choice);
    const options = choices.map((choice) => new Option(label(choice), choice, false, choice === json));
    const input = make("select", { required: isRequired }, new Option("", ""), ...options);
    return { input, kind: "a choice", read: () => input.value || undefined };
  }
  // A box for text cannot hold a carriage return, or tell an empty text from none.
  const fits = (/** @type {string} */ json) => json.startsWith('"') && !/\\r|\\u000d/i.test(json) && (isRequired || json !== '""');
  if (type === "string" && (json === undefined || (fits(json) && isJson(json)))) {
    const input = make("textarea", { rows: 1, spellcheck: false, value: JSON.parse(json ?? '""') });
    return { input, kind: "text", read: () => (input.value || isRequired ? JSON.stringify(input.value) : undefined) };
  }
  const isNumber = type === "integer" || type === "number";
  const input = isNumber ? make("input", {}) : make("textarea", { rows: 2, spellcheck: false });
  Object.assign(input, { value: json ?? "", required: isRequired });
  const kind = isNumber ? `${type}` : `${type ?? "a value"} in JSON`;
  return { input, kind, read: () => input.value.trim() || undefined };
}

/** @param {string} text */
export function isJson(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
