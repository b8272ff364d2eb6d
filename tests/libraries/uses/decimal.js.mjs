import Decimal from "decimal.js";

export function run() {
  return [new Decimal("0.1").plus("0.2"), new Decimal(2).sqrt()];
}
