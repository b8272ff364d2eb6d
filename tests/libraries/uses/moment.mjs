import moment from "moment";

export function run() {
  return moment.utc("2024-01-31").add(1, "month").format("LLLL");
}
