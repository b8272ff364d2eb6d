import { gunzipSync, gzipSync, strFromU8, strToU8 } from "fflate";

export function run() {
  return strFromU8(gunzipSync(gzipSync(strToU8("é".repeat(99)))));
}
