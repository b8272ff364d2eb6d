import { XMLParser } from "fast-xml-parser";

export function run() {
  return new XMLParser({ ignoreAttributes: false }).parse(`<a x="1"><b>2</b><b>é &lt;</b></a>`);
}
