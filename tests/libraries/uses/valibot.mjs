import * as v from "valibot";

export function run() {
  return v.safeParse(v.object({ a: v.pipe(v.string(), v.email()) }), { a: "x" }).issues[0].message;
}
