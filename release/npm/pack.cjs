// Makes two npm packages: one that holds a platform's binary, and `witling`, which starts it.
// npm installs only the optional dependency that fits the machine, so a user downloads one binary.
//
// Usage: node pack.cjs BINARY RUST_TARGET OUT_DIR

const { execFileSync } = require("node:child_process");
const fs = require("node:fs");
const { tmpdir } = require("node:os");
const path = require("node:path");

/** @type {Record<string, [string, string]>} */
const PLATFORMS = {
  "x86_64-unknown-linux-gnu": ["linux", "x64"],
  "aarch64-unknown-linux-gnu": ["linux", "arm64"],
  "x86_64-apple-darwin": ["darwin", "x64"],
  "aarch64-apple-darwin": ["darwin", "arm64"],
};
const ROOT = path.join(__dirname, "../..");

const [binary, target, out] = process.argv.slice(2);
/** @type {{packages: {name: string, version: string, description: string, license: string}[]}} */
const workspace = JSON.parse(
  execFileSync("cargo", ["metadata", "--no-deps", "--format-version=1"], { cwd: ROOT, encoding: "utf8" }),
);
const [{ version, description, license }] = workspace.packages.filter(({ name }) => name === "witling");

/**
 * @param {object} manifest
 * @param {string} program The one file that the package has beside its papers.
 */
function pack(manifest, program) {
  const dir = fs.mkdtempSync(path.join(tmpdir(), "witling-"));
  for (const file of [program, ...["README.md", "LICENSE-MIT", "LICENSE-APACHE"].map((name) => path.join(ROOT, name))]) {
    fs.copyFileSync(file, path.join(dir, path.basename(file)));
  }
  fs.writeFileSync(path.join(dir, "package.json"), JSON.stringify({ ...manifest, version, description, license }, null, 2));
  execFileSync("npm", ["pack", "--silent", "--pack-destination", path.resolve(out)], { cwd: dir, stdio: "inherit" });
  fs.rmSync(dir, { recursive: true });
}

if (!Object.hasOwn(PLATFORMS, target)) {
  throw new Error(`${target} is not one of ${Object.keys(PLATFORMS).join(", ")}`);
}
const [os, cpu] = PLATFORMS[target];
pack({ name: `witling-${os}-${cpu}`, os: [os], cpu: [cpu], ...(os === "linux" && { libc: ["glibc"] }) }, binary);

const binaries = Object.values(PLATFORMS).map(([os, cpu]) => [`witling-${os}-${cpu}`, version]);
pack(
  { name: "witling", bin: { witling: "witling.cjs" }, engines: { node: ">=18" }, optionalDependencies: Object.fromEntries(binaries) },
  path.join(__dirname, "witling.cjs"),
);
