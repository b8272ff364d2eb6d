import { z } from "zod";

export function run() {
  const order = z.object({ site: z.url(), email: z.email(), lines: z.array(z.number().int()).min(1) });
  const bad = order.safeParse({ site: "nope", email: "a@b.example", lines: [1.5] });
  return [order.parse({ site: "https://a.example/x", email: "a@b.example", lines: [1] }), bad.error.issues];
}
