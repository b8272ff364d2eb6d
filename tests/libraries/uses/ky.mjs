import ky from "ky";

export function run({ origin }) {
  return ky.post(`${origin}/coded/identity`, { json: { a: "é" } }).json();
}
