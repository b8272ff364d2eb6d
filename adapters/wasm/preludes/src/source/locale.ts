// The methods that depend on a locale. They know only en-US, which is the default.

import { refuseLocales } from "../shared.js";

/** White space and punctuation, in the order of Unicode's default collation. They come before digits. */
const SYMBOLS = "\t\n\v\f\r _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$";
const ACCENTS = "\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303\u0307\u0338\u0327\u0328\u0304\u0335";
/** The Latin letters that sort as others do, and that normalising leaves whole. */
const VARIANTS: Record<string, string> = {
  ß: "ss\u036f",
  æ: "ae\u036f",
  œ: "oe\u036f",
  ø: "o\u0338",
  ł: "l\u0335",
  đ: "d\u0335",
};

const rank = (order: string) => (char: string) =>
  order.includes(char) ? String.fromCharCode(1 + order.indexOf(char)) : `\uffff${char}`;

/** What to compare, in turn: the letters, then their accents, and then their cases. */
const LEVELS: ((text: string) => string)[] = [
  (text) => Array.from(folded(text).replace(/\p{Mn}/gu, ""), rank(SYMBOLS)).join(""),
  (text) => Array.from(folded(text).replace(/\P{Mn}/gu, "\0"), rank(`\0${ACCENTS}`)).join(""),
  (text) => Array.from(text.normalize("NFD"), (char) => Number(char !== char.toLowerCase())).join(""),
];

function folded(text: string): string {
  return text
    .normalize("NFD")
    .toLowerCase()
    .replace(/[ßæœøłđ]/g, (letter) => VARIANTS[letter]);
}

const compare = (a: string, b: string): number => Number(a > b) - Number(a < b);

function localeCompare(this: unknown, other: unknown): number {
  const [a, b] = [`${this}`, `${other}`];
  // Most text needs no more than this, which is many times faster.
  if (/^[a-z0-9 ]*$/i.test(a + b)) return compare(a.toLowerCase(), b.toLowerCase()) || compare(b, a);
  return LEVELS.reduce((order, key) => order || compare(key(a), key(b)), 0);
}

/** Rounds the digits that the number is written with, and not the binary fraction nearest to them. */
function rounded(value: number): string {
  const [digits, exponent = 0] = `${Math.abs(value)}`.split("e");
  const size =
    Math.abs(value) < 1e12 ? Math.round(Number(`${digits}e${Number(exponent) + 3}`)) / 1000 : Math.abs(value);
  return (value < 0 || Object.is(value, -0) ? "-" : "") + size.toFixed(3);
}

function withCommas(this: number | bigint): string {
  const value = this.valueOf();
  if (typeof value === "number" && !Number.isFinite(value)) return `${value}`.replace("Infinity", "∞");
  const digits = typeof value === "bigint" || Math.abs(value) >= 1e21 ? `${BigInt(value)}` : rounded(value);
  const [whole, fraction = ""] = digits.split(".");
  return whole.replace(/\B(?=(\d{3})+$)/g, ",") + `.${fraction}`.replace(/\.?0*$/, "");
}

// QuickJS would compare code points, leave out the commas, and put a zero before a single digit.
Object.assign(String.prototype, { localeCompare });
Object.assign(Number.prototype, { toLocaleString: withCommas });
Object.defineProperty(BigInt.prototype, "toLocaleString", { value: withCommas, configurable: true });
for (const name of ["toLocaleString", "toLocaleDateString", "toLocaleTimeString"] as const) {
  const padded = Date.prototype[name] as () => string;
  Date.prototype[name] = function (this: Date): string {
    return padded.call(this).replace(/(?<=^|[/ ])0(?=\d[/:])/g, "");
  };
}
refuseLocales(["en", "en-US"]);
