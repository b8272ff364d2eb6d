import { type } from "arktype";

export function run() {
  return type({ a: "string.email", "b?": "number > 0" })({ a: "x", b: -1 }).summary;
}
