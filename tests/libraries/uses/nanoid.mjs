import { nanoid } from "nanoid";

export function run() {
  return [nanoid().length, nanoid() !== nanoid(21)];
}
