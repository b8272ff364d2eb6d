import { createPatch } from "diff";

export function run() {
  return createPatch("f", "a\nb\nc\n", "a\nB\nc\n");
}
