// Uploading, previewing, downloading and deleting, and finding a session among many.

const { readFileSync } = require("node:fs");
const { createServer } = require("node:http");
const { MARKUP, assert, call, request, run, url } = require("./browser.cjs");

run(async (open) => {
  const { page, button, field, sees, lacks, openSession } = await open();
  const status = async (path) => (await request("GET", path)).status;
  await openSession("..");
  await sees("files-note", "A session's name");
  await openSession("new");
  const name = "<img src=x onerror=ran=1> #1?.svg";
  const files = {
    [name]: MARKUP,
    "mixed.csv": "Preis, netto;Menge\n1,50;3\n",
    "a.tsv": "Name, first\tAge\nDoe, J\t4\n",
    "a.csv": `\ufeffname;note\r\n"Zoë; ""Z""";${MARKUP.replaceAll('"', "")}\r\n`,
    "chart.png": readFileSync("chart.png"),
    "fake.png": MARKUP,
  };
  const upload = (names) =>
    field("Upload here").setInputFiles(names.map((name) => ({ name, mimeType: "text/html", buffer: Buffer.from(files[name]) })));
  await upload(Object.keys(files));
  for (const [file, shown] of [[name, MARKUP], ["fake.png", "not a valid image"], ["mixed.csv", "1,50;3"], ["a.tsv", "Doe, J4"], ["a.csv", 'Zoë; "Z"<img']]) {
    await button(file).click();
    await sees("preview-body", shown);
    await button("Close").click();
  }
  assert.deepEqual(await page.locator("#preview th").allTextContents(), ["name", "note"]);
  await button("chart.png").click();
  assert.equal(await page.locator("#preview img").evaluate((image) => image.naturalWidth), 240);
  await page.keyboard.press("Escape");
  const [download] = await Promise.all([page.waitForEvent("download"), field(`Download ${name}`).click()]);
  assert.equal(readFileSync(await download.path(), "utf8"), MARKUP);
  await upload(["a.csv"]);
  await button("Replace").click();

  await call("new", "files__write", { path: "/volume/tmp/made.txt", text: "x" });
  await sees("files", "made.txt");
  // The link is made dead without the page's knowledge.
  await field("Download made.txt").evaluate((link) => link.setAttribute("href", `${link.href}.gone`));
  await field("Download made.txt").click();
  await call("new", "files__delete", { path: "/volume/tmp/made.txt" });
  await lacks("files", "made.txt");
  assert.equal(page.url(), `${url}/`);

  for (const [answer, expected] of [["Keep", 200], ["Delete", 404]]) {
    await button("Delete a.csv").click();
    await button(answer).click();
    if (expected === 404) await lacks("files", "a.csv");
    assert.equal(await status("/sessions/new/volume/tmp/a.csv"), expected);
  }

  // Another site tries to use the token that the browser has remembered.
  const other = createServer((_, response) => response.end("<p>")).listen(0, "127.0.0.1");
  await new Promise((resolve) => other.once("listening", resolve));
  const forger = await page.context().newPage();
  await forger.goto(`http://127.0.0.1:${other.address().port}`);
  await forger.evaluate(async (url) => {
    const params = { name: "files__delete", arguments: { path: "/volume/tmp/chart.png" } };
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params });
    await Promise.allSettled([
      fetch(`${url}/sessions/new`, { method: "DELETE", credentials: "include" }),
      fetch(`${url}/sessions/new/mcp`, { method: "POST", mode: "no-cors", credentials: "include", body }),
    ]);
  }, url);
  await forger.close();
  other.close();
  assert.equal(await status("/sessions/new/volume/tmp/chart.png"), 200);

  await button("Delete session").click();
  await button("Delete").click();
  await lacks("sessions", "new");

  for (let index = 1000; index < 2005; index++) await request("PUT", `/sessions/s${index}/volume/tmp/a`, "");
  await sees("sessions", "s1049");
  await button("Next").click();
  await sees("sessions", "s1050");
  await field("Search sessions").fill("S2004");
  await button("s2004").click();
  await sees("files-title", "Files of s2004");

  await request("PUT", "/sessions/acme-1/volume/tmp/a", "");
  const acme = await open({ token: "acme" });
  await acme.sees("viewer", "Signed in as acme");
  await acme.sees("sessions", /^acme-1[^s]*$/);
  await acme.sees("packages", /^shop /);
  assert.equal(await acme.page.locator("#packages h3").count(), 1);
  assert.equal(await acme.page.locator("#calls details").count(), 0);
});
