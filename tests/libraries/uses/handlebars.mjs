import Handlebars from "handlebars";

export function run() {
  return Handlebars.compile("{{#each list}}<{{this}}>{{/each}}")({ list: ["a&b", 2] });
}
