import { v4, v5, validate } from "uuid";

export function run() {
  return [validate(v4()), v5("a.example", v5.DNS)];
}
