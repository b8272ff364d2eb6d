// `node:url`, without its legacy parser.

import path from "path-browserify";
import { URL, URLSearchParams } from "../web/url.ts";

export { URL, URLSearchParams };

export function fileURLToPath(url: unknown): string {
  const { href } = new URL(url);
  if (!href.startsWith("file:///")) throw new TypeError(`${href} is not the URL of a file`);
  return path.resolve(decodeURIComponent(natives.urlPart(href, "pathname")));
}

export const pathToFileURL = (file: string): URL =>
  new URL(`file://${path.resolve(file).replace(/[%?#\\\t\n\r]/g, encodeURIComponent)}`);
