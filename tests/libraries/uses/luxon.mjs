import { DateTime } from "luxon";

export function run() {
  return DateTime.fromISO("2024-01-31", { zone: "Europe/Oslo" }).toISO();
}
