import { dump, load } from "js-yaml";

export function run() {
  return dump(load("a: [1, 2]\nb: {c: yes, d: é}"));
}
