import { call, fetchText, offer, readText, ToolError } from "./witling.js";

export const { dispatch, catalog } = offer({
  greet: {
    description: "Greets someone.",
    args: { name: "string" },
    run({ name }) {
      if (!name) throw new ToolError("the name is empty");
      const template = readText("/package/greeting.txt").trimEnd();
      return { text: template.replace("{name}", () => name) };
    },
  },

  // Try it with: --reply 'rates_get=0.9'
  convert: {
    description: "Converts money to euros.",
    args: { amount: "number", currency: "string" },
    run: ({ amount, currency }) => amount * call("rates_get", { currency }),
  },

  // Try it with: --allow-host example.com
  download: {
    description: "Gives the text at a URL.",
    args: { url: "string" },
    run({ url }) {
      const { status, text } = fetchText(url);
      if (status !== 200) throw new ToolError(`the server answered ${status}`);
      return { text };
    },
  },
});
