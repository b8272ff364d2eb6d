import { minimatch } from "minimatch";

export function run() {
  return ["a/b.ts", "a/.c.ts", "b.js"].map((path) => minimatch(path, "**/*.{ts,tsx}"));
}
