import YAML from "yaml";

export function run() {
  const value = YAML.parse("base: &b {a: 1}\nuse: *b\nlist: [1.5, é, null]\ntext: |\n  two\n  lines\n");
  return [value, YAML.stringify(value)];
}
