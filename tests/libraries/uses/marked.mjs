import { marked } from "marked";

export function run() {
  return marked.parse("# Hi\n\n| a |\n|---|\n| *b* |\n");
}
