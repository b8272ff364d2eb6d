import { addBusinessDays, differenceInDays, format, formatDistance, parseISO } from "date-fns";
import { de } from "date-fns/locale/de";

export function run() {
  const day = parseISO("2024-02-28T12:00:00Z");
  const later = addBusinessDays(day, 5);
  return [format(later, "PPPP", { locale: de }), differenceInDays(later, day), formatDistance(later, day)];
}
