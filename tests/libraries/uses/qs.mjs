import qs from "qs";

export function run() {
  return [qs.parse("a[b][]=1&a[b][]=%C3%A9"), qs.stringify({ a: { b: [1, 2] } })];
}
