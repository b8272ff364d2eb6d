import MarkdownIt from "markdown-it";

export function run() {
  return new MarkdownIt({ linkify: true }).render("See www.a.example &copy; **now**");
}
