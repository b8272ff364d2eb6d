import { fs, tools } from "witling";

/**
 * Greets someone.
 * @param {object} args
 * @param {string} args.name What to call them.
 */
export function greet({ name }) {
  if (!name) throw new Error("the name is empty");
  const template = fs.readText("/package/greeting.txt").trimEnd();
  return { text: template.replace("{name}", () => name) };
}

// Try it with: --reply 'rates_get=0.9'
/**
 * Converts money to euros.
 * @param {{amount: number, currency: string}} args
 */
export async function convert({ amount, currency }) {
  return amount * (await tools.rates.get({ currency }));
}

// Try it with: --allow-host example.com
/**
 * Gives the text at a URL.
 * @param {{url: string}} args
 */
export async function download({ url }) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`the server answered ${response.status}`);
  return { text: await response.text() };
}
