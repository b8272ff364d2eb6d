// The page behind nginx, with two replicas.

const { assert, replicas, run } = require("./browser.cjs");

run(async (open) => {
  const { page, button, field, sees, lacks, openCall } = await open();
  await field("Upload here").setInputFiles({ name: "a.txt", mimeType: "text/plain", buffer: Buffer.from("shared") });
  await sees("files", "a.txt");
  await button("shop__slow").click();
  await button("Call").click();
  await sees("result", "Running");
  const running = async ({ url }) =>
    (await (await fetch(`${url}/metrics`, { headers: { authorization: "Bearer ops" } })).text()).includes("in_flight 1\n");
  let index = 0;
  while (!(await running(replicas[index]))) index = 1 - index;
  await button("Cancel").click();
  await openCall("cancelled shop slow");
  await sees("calls", "Arguments");

  const [own, other] = [replicas[index], replicas[1 - index]];
  const port = ({ url }) => `:${new URL(url).port}.`;
  await sees("replica", port(own));
  process.kill(own.pid, "SIGKILL");
  await sees("replica", port(other));
  assert.equal(await page.locator("#calls details").count(), 0);
  await button("a.txt").click();
  await sees("preview-body", "shared");
  await lacks("notice", "server");
  process.kill(other.pid, "SIGKILL");
  await sees("notice", "The server cannot be reached (status 502).");
});
