import { fs, tools } from "witling";

interface Person {
  /** What to call them. */
  name: string;
}

/** Greets someone. */
export function greet({ name }: Person) {
  if (!name) throw new Error("the name is empty");
  const template = fs.readText("/package/greeting.txt").trimEnd();
  return { text: template.replace("{name}", () => name) };
}

// Try it with: --reply 'rates_get=0.9'
/** Converts money to euros. */
export async function convert({ amount, currency }: { amount: number; currency: string }) {
  return amount * (await tools.rates.get({ currency }));
}

// Try it with: --allow-host example.com
/** Gives the text at a URL. */
export async function download({ url }: { url: string }) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`the server answered ${response.status}`);
  return { text: await response.text() };
}
