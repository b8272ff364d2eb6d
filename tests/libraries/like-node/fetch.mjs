// Each of these must give the same in witling as in Node. `origin` is that of the tests' server.

import { gzipSync, deflateSync, zlibSync } from "fflate";

const failure = (promise) => promise.then(String, (error) => error.name);

export async function responses({ origin }) {
  const response = await fetch(`${origin}/headers/0#part`);
  const { ok, status, statusText, redirected, url, headers } = response;
  const head = await fetch(`${origin}/text/5`, { method: "HEAD" });
  return [
    ok,
    status,
    statusText,
    redirected,
    url,
    headers.getSetCookie(),
    await response.clone().text(),
    await response.text(),
    head.body,
  ];
}

export async function redirects({ origin }) {
  const followed = await fetch(`${origin}/hops/3`);
  const manual = await fetch(`${origin}/hops/3`, { redirect: "manual" });
  const post = (status) =>
    fetch(`${origin}/go/${status}?/coded/identity`, { method: "POST", body: "é" }).then((it) => it.text());
  return [
    [followed.redirected, followed.url, manual.status, manual.headers.get("location")],
    [await post(303), await post(307), await failure(fetch(`${origin}/hops/1`, { redirect: "error" }))],
  ];
}

export async function bodies({ origin }) {
  const echo = async (body) =>
    (await fetch(`${origin}/coded/identity`, { method: "PUT", body, duplex: "half" })).text();
  const all = [
    "é",
    new Uint8Array([65]),
    new URLSearchParams({ a: "b c" }),
    new Blob(["x", "y"]),
    new Blob(["z"]).stream(),
    undefined,
  ];
  const large = await echo("é".repeat(6 << 20));
  return [await Promise.all(all.map(echo)), large.length];
}

export async function codings({ origin }) {
  const text = new TextEncoder().encode(Array.from({ length: 99_999 }, (_, index) => index).join());
  const coded = (coding, body) => fetch(`${origin}/coded/${coding}`, { method: "POST", body }).then((it) => it.text());
  const all = [
    coded("gzip", gzipSync(text)),
    coded("deflate", zlibSync(text)),
    coded("deflate", deflateSync(text)),
    coded("gzip", ""),
  ];
  return [(await Promise.all(all)).map((decoded) => decoded.length), await failure(coded("gzip", "not gzip at all"))];
}

export async function streamed({ origin }) {
  let size = 0;
  for await (const chunk of (await fetch(`${origin}/binary/3000000`)).body) size += chunk.length;
  return [size, await (await fetch("data:text/plain;base64,w6k=")).text()];
}

export async function aborted({ origin }) {
  const controller = new AbortController();
  const response = await fetch(`${origin}/binary/500000000`, { signal: controller.signal });
  const reading = failure(response.text());
  controller.abort();
  return [await reading, await failure(fetch(origin, { signal: AbortSignal.abort() }))];
}

export async function manyWithUnreadBodies({ origin }) {
  const responses = await Promise.all(
    Array.from({ length: 100 }, (_, index) => fetch(`${origin}/text/${index * 3000}`)),
  );
  return Promise.all(responses.map(async (response) => (await response.text()).length));
}
