// Choosing a tool, filling in its form, and calling it.

const { readFileSync, writeFileSync } = require("node:fs");
const { MARKUP, assert, request, run } = require("./browser.cjs");

run(async (open) => {
  const { page, button, field, sees, lacks, openCall } = await open();
  const calls = async () => (await request("GET", "/calls")).json();
  await button("shop__quote").click();
  await sees("about", "Prices an order.");
  await sees("fields", "What is being bought.");
  await field("item").fill(MARKUP);
  await field("count").fill("3");
  await field("delivery").selectOption("post");
  await field("notes").fill("[oops");
  await button("Call").click();
  await sees("result", "“notes” is not valid JSON");

  await button("shop__version").click();
  await button("shop__quote").click();
  await page.reload();
  await sees("about", "Prices an order.");
  assert.deepEqual(await Promise.all(["item", "notes"].map((name) => field(name).inputValue())), [MARKUP, "[oops"]);
  await field("notes").fill("");
  await button("Call").dblclick();
  await sees("result", '"delivery":"post","total":12');
  assert.equal((await calls()).length, 1);

  await button("shop__slow").click();
  await button("Call").click();
  await sees("result", "Running");
  await lacks("result", "ok");
  await page.keyboard.press("Enter");
  while (!(await (await request("GET", "/metrics")).text()).includes("witling_calls_in_flight 1\n"));
  await button("Cancel").click();
  await sees("result", "cancelled");
  await sees("calls", "cancelled shop slow");
  assert.equal((await calls()).length, 2);

  await button("shop__version").click();
  await field("Edit as JSON").check();
  await field("Arguments").fill('{"constructor": 9007199254740993, "__proto__": {"a": [1, "},"]}}');
  await field("Edit as JSON").uncheck();
  const session = page.getByRole("combobox", { name: "Session", exact: true });
  await session.fill("..");
  await button("Call").click();
  await sees("result", "A session's name");
  await session.fill("kept");
  await button("Call").click();
  await sees("result", "first");
  await openCall("shop version");
  await sees("calls", /"constructor": 9007199254740993,\s+"__proto__": /);

  const source = readFileSync("shop/tools.ts", "utf8");
  writeFileSync("shop/tools.ts", source.replace('"first"', '"second"').replace("Says which", MARKUP));
  await sees("about", MARKUP);
  await button("Call").click();
  await sees("older", "keeps an older version of shop");
  await sees("calls", "older version");
  await button("Upgrade").click();
  await sees("older", "now gets the newest");
  await button("Call").click();
  await sees("result", "second");

  writeFileSync("shop/tools.ts", "export const = ;");
  await sees("packages", "the last good version is serving");
  await lacks("packages", "shop ready");
  await sees("packages", "It needs the host maps.example, which is not granted");
  await sees("packages", "Hostsrates.example, maps.examplehttps://rates.example");
});
