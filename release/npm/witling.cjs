#!/usr/bin/env node
// Starts the binary for this platform, and ends as the binary ends.

const { spawn } = require("node:child_process");

/** @returns {string} */
function binary() {
  const name = `witling-${process.platform}-${process.arch}`;
  try {
    return require.resolve(`${name}/witling`);
  } catch {
    console.error(`witling: ${name} is not installed. There are binaries for macOS and for Linux with glibc, on x64 and arm64.`);
    console.error("On one of those, install witling again without --omit=optional.");
    process.exit(2);
  }
}

const child = spawn(binary(), process.argv.slice(2), { stdio: "inherit" });

// A terminal sends Ctrl-C to the binary too, which would take a second one as "stop at once".
const hasTerminal = [0, 1, 2].some(require("node:tty").isatty);
process.on("SIGINT", () => hasTerminal || child.kill("SIGINT"));
for (const signal of /** @type {const} */ (["SIGTERM", "SIGHUP"])) {
  process.on(signal, () => child.kill(signal));
}
child.on("exit", (code, signal) => {
  if (signal === null) process.exit(code);
  process.removeAllListeners(signal);
  process.kill(process.pid, signal);
});
