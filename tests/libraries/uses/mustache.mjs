import Mustache from "mustache";

export function run() {
  return Mustache.render("{{#list}}<{{.}}>{{/list}}", { list: ["a&b", 2] });
}
