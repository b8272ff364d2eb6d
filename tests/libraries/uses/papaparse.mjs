import Papa from "papaparse";

export function run() {
  const { data } = Papa.parse(`name;n\n"a;b";1\nc;2.5`, { header: true, dynamicTyping: true });
  return [data, Papa.unparse(data)];
}
