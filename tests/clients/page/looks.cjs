// Accessibility, the keyboard, and screenshots.

const { readFileSync } = require("node:fs");
const { assert, call, out, request, run } = require("./browser.cjs");

const AXE = readFileSync(require.resolve("axe-core"), "utf8");

async function audit(page) {
  const { violations } = await page.evaluate(`${AXE}; axe.run()`);
  const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  assert.deepEqual(serious.map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`), []);
}

run(async (open) => {
  await request("PUT", "/sessions/default/volume/tmp/chart.png", readFileSync("chart.png"));
  await request("PUT", "/sessions/default/volume/tmp/orders.csv", "item,count\ntea,3\n");
  await request("PUT", "/sessions/review/volume/tmp/notes/plan.txt", "Ship it.");
  await call("review", "notes__crash", { text: "out of tea" });
  await call("review", "code__run", { code: 'return (await tools.shop.quote({ item: "tea", count: 2 })).total' });
  for (const [device, viewport] of [["desktop", { width: 1280, height: 900 }], ["phone", { width: 375, height: 700 }]]) {
    for (const colorScheme of ["light", "dark"]) {
      const { page, button, field, sees, openCall } = await open({ viewport, colorScheme });
      await button("shop__quote").focus();
      await page.keyboard.press("Enter");
      const { y } = await field("item").boundingBox();
      assert.ok(y > 0 && y < viewport.height, `the form is at ${y}`);
      await page.keyboard.type("tea");
      await page.keyboard.press("Tab");
      await page.keyboard.type("3");
      await page.keyboard.press("Enter");
      await sees("result", '"total":12');
      await sees("calls", "shop quote");
      assert.ok(await field("count").evaluate((input) => input === document.activeElement));

      await openCall("code run");
      await sees("calls", "Gateway calls");
      await page.getByText("Needs and grants").last().click();
      assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
      await page.evaluate(() => scrollTo(0, 0));
      await audit(page);
      await page.screenshot({ path: `${out}/page-${device}-${colorScheme}.png`, fullPage: true });
      await button("orders.csv").click();
      await sees("preview-body", "tea");
      await audit(page);
    }
  }
});
