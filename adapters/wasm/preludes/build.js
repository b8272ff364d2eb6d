// Bundles each prelude into one file, in the folder that is named. The engines embed those files.

import { build } from "esbuild";

const common = { bundle: true, minifyWhitespace: true, outdir: process.argv[2], target: "esnext" };
await build({ ...common, entryPoints: { realm: "src/realm.js" }, format: "esm" });
await build({
  ...common,
  entryPoints: { source: "src/source/main.ts" },
  // The whole prelude is one function, so that only its code can reach `natives`.
  banner: { js: "export default function (natives) {" },
  globalName: "prelude",
  footer: { js: "return prelude }" },
  keepNames: true,
});
