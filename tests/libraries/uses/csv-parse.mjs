import { parse } from "csv-parse/sync";

export function run() {
  return parse(`a,b\n1,"x,y"\n`, { columns: true });
}
