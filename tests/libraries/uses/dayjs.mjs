import dayjs from "dayjs";
import utc from "dayjs/plugin/utc.js";

export function run() {
  dayjs.extend(utc);
  return dayjs.utc("2024-01-31").add(1, "month").format("dddd D MMMM YYYY");
}
