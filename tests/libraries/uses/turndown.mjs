import Turndown from "turndown";

export function run() {
  return new Turndown().turndown("<h1>Hi</h1><p><b>you</b></p>");
}
