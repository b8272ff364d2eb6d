// Each of these must give the same in witling as in Node. `dir` is an empty folder.

import fs from "node:fs";
import * as promises from "node:fs/promises";
import path from "node:path";

const code = (work) => {
  try {
    return work() ?? "ok";
  } catch (error) {
    return error.code;
  }
};

export function wholeFiles({ dir }) {
  const file = path.join(dir, "a.txt");
  fs.writeFileSync(file, "\ufeffé");
  fs.appendFileSync(file, "21", "hex");
  fs.copyFileSync(file, `${file}.copy`);
  fs.renameSync(`${file}.copy`, `${dir}/b`);
  fs.truncateSync(`${dir}/b`, 4);
  const stats = fs.statSync(file);
  return [
    [
      fs.readFileSync(file, "utf8"),
      fs.readFileSync(`${dir}/b`),
      fs.readFileSync(new URL(`file://${file}`), { encoding: "base64" }),
    ],
    [stats.size, stats.isFile(), stats.isDirectory(), stats.mtime.getFullYear() > 2020, fs.existsSync(`${file}.copy`)],
  ];
}

export function folders({ dir }) {
  const first = fs.mkdirSync(`${dir}/x/y/z`, { recursive: true });
  fs.writeFileSync(`${dir}/x/y/f`, "");
  const kinds = fs.readdirSync(`${dir}/x/y`, { withFileTypes: true }).map((entry) => [entry.name, entry.isDirectory()]);
  const all = fs.readdirSync(`${dir}/x`, { recursive: true }).sort();
  fs.rmSync(`${dir}/x`, { recursive: true });
  return [path.relative(dir, first), kinds, all, fs.existsSync(`${dir}/x`)];
}

export function errors({ dir }) {
  fs.mkdirSync(`${dir}/e`);
  fs.writeFileSync(`${dir}/e/f`, "kept");
  return [
    () => fs.readFileSync(`${dir}/none`),
    () => fs.readFileSync(`${dir}/e`),
    () => fs.readdirSync(`${dir}/e/f`),
    () => fs.writeFileSync(`${dir}/none/f`, ""),
    () => fs.writeFileSync(`${dir}/e/f`, "", { flag: "wx" }),
    () => fs.mkdirSync(`${dir}/e`),
    () => fs.rmdirSync(`${dir}/e`),
    () => fs.rmSync(`${dir}/none`, { force: true }),
    () => fs.statSync(`${dir}/none`, { throwIfNoEntry: false }),
    () => fs.readFileSync("/no/such/mount"),
    () => code(() => fs.writeFileSync(`${dir}/e/f`, {})) !== "ok" && fs.readFileSync(`${dir}/e/f`, "utf8"),
  ].map(code);
}

export async function handles({ dir }) {
  const file = await promises.open(`${dir}/h`, "w+");
  await file.write("hello ");
  await file.write(Buffer.from("a world"), 2);
  await file.write("J", 0);
  const { bytesRead, buffer } = await file.read(Buffer.alloc(8), 1, 4, 7);
  await file.close();
  await promises.writeFile(`${dir}/s`, new Blob(["from ", "a stream"]).stream());
  const called = await new Promise((resolve) => fs.readFile(`${dir}/s`, "utf8", (...results) => resolve(results)));
  const blob = await fs.openAsBlob(`${dir}/h`);
  return [bytesRead, buffer, await promises.readFile(`${dir}/h`, "utf8"), called, await blob.slice(1, -1).text()];
}
