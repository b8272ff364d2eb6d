// What the scripts in this folder share. `$PAGE` says where the server is.

const assert = require("node:assert/strict");
const { execSync } = require("node:child_process");
const { chromium } = require("playwright-core");

const setting = JSON.parse(process.env.PAGE);
const MARKUP = '<img src=x onerror="window.ran=1"><script>window.ran=1</script>';

/** A request from outside the browser. */
function request(method, path, body) {
  const headers = { authorization: "Bearer s3cret", "content-type": "application/json" };
  return fetch(setting.url + path, { method, headers, body });
}

async function call(session, name, args) {
  const message = { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: args } };
  return (await request("POST", `/sessions/${session}/mcp`, JSON.stringify(message))).json();
}

/** Runs `script` with a way to open the page. Nothing of a guest's may have run, and nothing thrown. */
async function run(script) {
  const browser = await chromium.launch({
    executablePath: execSync("command -v chromium", { encoding: "utf8" }).trim(),
    args: ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"],
  });
  const [pages, errors] = [[], []];
  async function open({ token = "ops", ...options } = {}) {
    const httpCredentials = { username: "", password: token };
    const context = await browser.newContext({ httpCredentials, viewport: { width: 1280, height: 900 }, ...options });
    const page = await context.newPage();
    page.setDefaultTimeout(60_000);
    page.on("pageerror", (error) => errors.push(error));
    page.on("console", (message) => /Content Security Policy/.test(message.text()) && errors.push(message.text()));
    await page.goto(setting.url);
    pages.push(page);
    const button = (name) => page.getByRole("button", { name, exact: true });
    const field = (name) => page.getByLabel(name, { exact: true });
    const sees = (id, hasText) => page.locator(`#${id}`, { hasText }).waitFor();
    const lacks = (id, hasNotText) => page.locator(`#${id}`, { hasNotText }).waitFor({ state: "attached" });
    const openCall = (hasText) => page.locator("#calls summary", { hasText }).first().click();
    async function openSession(name) {
      await field("Session to open").fill(name);
      await button("Open").click();
    }
    return { page, button, field, sees, lacks, openCall, openSession };
  }
  await script(open).catch(async (error) => {
    console.error(await pages.at(-1)?.locator("body").innerText());
    throw error;
  });
  for (const page of pages) assert.deepEqual(await page.evaluate(() => [window.ran, document.querySelector("img[src=x]")]), [undefined, null]);
  assert.deepEqual(errors, []);
  await browser.close();
}

module.exports = { ...setting, MARKUP, assert, call, request, run };
