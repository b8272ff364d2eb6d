// Finding out why a call failed, and being told when the server has.

const { appendFileSync, writeFileSync } = require("node:fs");
const { MARKUP, assert, call, replicas, run } = require("./browser.cjs");

run(async (open) => {
  const { page, button, field, sees, lacks, openCall } = await open();
  await button("notes__crash").click();
  await field("text").fill(MARKUP);
  await button("Call").click();
  await sees("result", MARKUP);
  const code = `console.log("printed"); return (await tools.shop.quote({ item: "tea", count: 2 })).total`;
  await call("s", "code__run", { code });
  for (let index = 0; index < 198; index++) await call("s", "shop__version", {});
  await page.locator("#calls details").nth(199).waitFor();

  await field("Only failed").check();
  assert.equal(await page.locator("#calls details").count(), 1);
  await openCall(/crash \(\w+\) notes crash default · ops/);
  await sees("calls", /Stderr\s*thread .* panicked/);
  await sees("calls", `${MARKUP} note: run with`);
  await field("Only failed").uncheck();
  await field("Filter calls").fill("code run");
  await openCall("code run");
  await sees("calls", `Script${code}Outputprinted Result8Gateway callsshop_quote: ok`);

  appendFileSync("witling.toml", "\n[upstreams.crm]\ncommand = 'no-such-program'\n");
  await sees("problems", "upstream crm:");
  appendFileSync("witling.toml", "[oops");
  await sees("problems", "configuration: witling.toml:");

  const [{ pid }] = replicas;
  process.kill(pid, "SIGSTOP");
  await sees("notice", "The server is not answering.");
  process.kill(pid, "SIGCONT");
  await lacks("notice", "server");

  writeFileSync("token", "other");
  const refused = await page.waitForResponse((response) => response.status() === 401);
  // Only this challenge would make the browser prompt.
  assert.doesNotMatch(await refused.headerValue("www-authenticate"), /Basic/);
  await sees("notice", "The token is no longer accepted.");
  process.kill(pid, "SIGKILL");
  await sees("notice", "The server cannot be reached.");
});
