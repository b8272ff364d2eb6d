// Each of these must give the same in witling as in Node.

import { createHash, createHmac } from "node:crypto";
import { EventEmitter } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";

const attempt = async (work) => {
  try {
    return await work();
  } catch (error) {
    return error.name;
  }
};
const hex = (buffer) => Buffer.from(buffer).toString("hex");

export async function urls() {
  const url = new URL("../ü?q=a b#x", "HTTPS://Bücher.example:443/a/b/");
  url.searchParams.append("n", "1&2");
  url.port = "8080";
  const params = new URLSearchParams({ b: "2", a: "1" });
  params.sort();
  return [url, url.origin, [...url.searchParams], `${params}`, URL.canParse("a b"), await attempt(() => new URL("x"))];
}

export async function encodings() {
  const decoder = new TextDecoder();
  const halves = [decoder.decode(new Uint8Array([0xc3]), { stream: true }), decoder.decode(new Uint8Array([0xa9]))];
  return [
    halves,
    new TextDecoder("shift_jis").decode(new Uint8Array([0x93, 0xfa])),
    [...new TextEncoder().encode("😀\ud800")],
    new TextEncoder().encodeInto("a😀", new Uint8Array(4)),
    await attempt(() => new TextDecoder("utf-8", { fatal: true }).decode(new Uint8Array([0xff]))),
    [btoa("é"), atob("6Q==")],
  ];
}

export function buffers() {
  const bytes = Buffer.from("é😀?>");
  const forms = ["utf8", "hex", "base64", "base64url", "latin1", "utf16le"].map((name) => bytes.toString(name));
  const lenient = ["w6k", "w6-_", "w 6\nk=junk", "w6kAw"].map((text) => hex(Buffer.from(text, "base64")));
  return [
    forms,
    lenient,
    bytes,
    Buffer.byteLength("é"),
    Buffer.concat([bytes, bytes]).indexOf("?", 7),
    bytes.readUInt16BE(0),
  ];
}

export async function timers() {
  const order = [];
  const cancelled = setTimeout(() => order.push("never"), 1);
  clearTimeout(cancelled);
  setTimeout((word) => order.push(word), 30, "late");
  setTimeout(() => {
    order.push("first");
    queueMicrotask(() => order.push("between"));
  }, 2);
  setTimeout(() => order.push("second"), 2);
  await sleep(40);
  await new Promise((resolve) => {
    const interval = setInterval(() => order.push("tick") > 6 && resolve(clearInterval(interval)), 1);
  });
  return order;
}

export async function signals() {
  const controller = new AbortController();
  const either = AbortSignal.any([controller.signal, AbortSignal.timeout(60_000)]);
  const heard = [];
  either.addEventListener("abort", (event) => heard.push(event.type), { once: true });
  controller.abort();
  const timeout = AbortSignal.timeout(1);
  await sleep(20);
  new EventEmitter().once("a", (value) => heard.push(value)).emit("a", 1);
  return [heard, either.reason.name, timeout.reason.name, await attempt(() => timeout.throwIfAborted())];
}

export async function streams() {
  const upper = new TransformStream({ transform: (text, out) => out.enqueue(text.toUpperCase()) });
  const source = new Blob(["é", new Uint8Array([0x61]), new Blob(["bc"]).slice(1)]).stream();
  const piped = source.pipeThrough(new TextDecoderStream()).pipeThrough(upper).pipeThrough(new TextEncoderStream());
  return new Response(piped).text();
}

export async function clones() {
  const bytes = new Uint8Array([1, 2, 3]);
  const value = { date: new Date(5), map: new Map([[1, new Set([/a/g])]]), view: bytes.subarray(1), bytes, big: 1n };
  value.self = value;
  value.error = new RangeError("far", { cause: 7 });
  const copy = structuredClone(value);
  return [
    [
      copy.self === copy,
      copy.view.buffer === copy.bytes.buffer,
      copy.bytes !== bytes,
      copy.error instanceof RangeError,
    ],
    [copy.date, `${[...copy.map.get(1)]}`, [...copy.view], `${copy.big}`, copy.error.cause],
    await attempt(() => structuredClone({ run() {} })),
    await attempt(() => structuredClone(new WeakMap())),
  ];
}

export async function hashes() {
  const data = new TextEncoder().encode("é");
  const digests = await Promise.all(
    ["SHA-1", "sha-256", "SHA-384", "SHA-512"].map((name) => crypto.subtle.digest(name, data)),
  );
  const key = await crypto.subtle.importKey("raw", data, { name: "HMAC", hash: "SHA-256" }, true, ["sign", "verify"]);
  const signature = await crypto.subtle.sign("HMAC", key, data);
  return [
    [...digests, signature].map(hex),
    [await crypto.subtle.verify("HMAC", key, signature, data), await crypto.subtle.verify("HMAC", key, data, data)],
    (await crypto.subtle.exportKey("jwk", key)).k,
    [createHash("md5").update("a").update("é").digest("hex"), createHmac("sha1", "k").update(data).digest("base64url")],
    /^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/.test(crypto.randomUUID()),
    await attempt(() => crypto.getRandomValues(new Float32Array(1))),
    await attempt(() => crypto.subtle.digest("MD5", data)),
  ];
}

export async function messages() {
  const headers = new Headers([
    ["B", " 1 "],
    ["a", "2"],
    ["b", "3"],
  ]);
  const request = new Request("https://a.example/", { method: "post", body: new URLSearchParams({ a: "é" }), headers });
  const form = new FormData();
  form.append('a"b', "1\n2");
  form.append("f", new Blob(["é"], { type: "a/b" }), "n.txt");
  const parsed = await new Response(form).formData();
  const response = Response.json({ a: 1 }, { status: 201 });
  return [
    [
      request.method,
      [...request.headers],
      await request.clone().text(),
      [...(await request.formData())],
      request.bodyUsed,
    ],
    [parsed.get('a"b'), parsed.get("f").name, parsed.get("f").type, await parsed.get("f").text()],
    [response.ok, response.headers.get("content-type"), await response.json(), await attempt(() => response.text())],
    await attempt(() => headers.set("a", "1\r\nb: 2")),
    await attempt(() => new Request("https://a.example/", { body: "x" })),
  ];
}

export function locales() {
  const words = [
    "b",
    "A",
    "a",
    "B",
    "ä",
    "Zoë",
    "zoe",
    "côte",
    "cote",
    "coté",
    "a b",
    "a-b",
    "a_b",
    "a1",
    "10",
    "9",
    "øl",
    "ol",
    "ox",
    "",
  ];
  const numbers = [1234567.891, -0.5, 1000, 0, 999.9996, 1e21, 12345n, 1.0005, -0, 1e-7, new Date(0), new Date(1e12)];
  return [words.toSorted((a, b) => a.localeCompare(b)), numbers.map((number) => number.toLocaleString())];
}
