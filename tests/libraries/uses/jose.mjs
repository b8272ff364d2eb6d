import { jwtVerify, SignJWT } from "jose";

export async function run() {
  const key = new TextEncoder().encode("k".repeat(32));
  const token = await new SignJWT({ a: 1 }).setProtectedHeader({ alg: "HS256" }).sign(key);
  return [token, (await jwtVerify(token, key)).payload];
}
