// Uses the page as a person would. Arguments: its URL, the token, and where to put a screenshot.

const assert = require("node:assert/strict");
const { execSync } = require("node:child_process");
const { readFileSync } = require("node:fs");
const { chromium } = require("playwright-core");

const MARKUP = '<img src=x onerror="window.ran=1"><script>window.ran=1</script>';

async function main(url, password, screenshot) {
  const browser = await chromium.launch({
    executablePath: execSync("command -v chromium", { encoding: "utf8" }).trim(),
    args: ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"],
  });
  const context = await browser.newContext({
    httpCredentials: { username: "", password },
    viewport: { width: 1280, height: 900 },
  });
  const page = await context.newPage();
  const errors = [];
  page.on("pageerror", (error) => errors.push(error));
  await page.goto(url);

  async function call(tool, args) {
    await page.getByRole("button", { name: tool, exact: true }).click();
    await page.getByLabel("Arguments").fill(JSON.stringify(args));
    await page.getByRole("button", { name: "Call", exact: true }).click();
    await page.locator("#send:enabled").waitFor();
    return page.locator("#result").innerText();
  }
  const open = (within, text) => page.locator(`${within} summary`, { hasText: text }).first().click();

  await page.getByRole("button", { name: "notes__greet" }).click();
  assert.deepEqual(JSON.parse(await page.getByLabel("Arguments").inputValue()), { name: "" });
  await page.getByRole("combobox", { name: "Session" }).fill("demo");
  assert.match(await call("notes__greet", { name: "Zoë" }), /Hello, Zoë!/);
  assert.match(await call("notes__read", { path: "/volume/tmp/none" }), /error\s+cannot read/);
  await call("notes__save", { name: "plan.txt", text: "Ship it." });
  await call("notes__show", { path: "/volume/tmp/chart.png" });
  await open("#calls", "notes show");
  for (const within of ["#result", "#calls"]) {
    assert.equal(await page.locator(`${within} img`).evaluate((image) => image.decode().then(() => image.naturalWidth)), 240);
  }
  for (const name of ["demo", "tmp/", "notes/"]) await open("#sessions", name);
  await page.getByRole("link", { name: "plan.txt" }).waitFor();
  await page.screenshot({ path: screenshot });

  assert.ok((await call("notes__crash", { text: MARKUP })).includes(MARKUP));
  await open("#calls", "notes crash");
  await page.locator("#calls pre", { hasText: `info: ${MARKUP}` }).waitFor();
  const name = "<img src=x onerror=ran=1> #1?.html";
  await call("notes__save", { name, text: MARKUP });
  for (const _ of ["closed", "open"]) await open("#sessions", "notes/");
  const [download] = await Promise.all([page.waitForEvent("download"), page.getByRole("link", { name }).click()]);
  assert.equal(readFileSync(await download.path(), "utf8"), MARKUP);
  assert.equal(await page.evaluate(() => window.ran), undefined);
  assert.equal(await page.locator("img[src=x]").count(), 0);
  assert.deepEqual(errors, []);
  await browser.close();
}

main(...process.argv.slice(2));
