interface Context {
  gateway: Record<string, Record<string, (args: object) => unknown>>;
  log(message: string): void;
}

export function greet({ name }: { name: string }, ctx: Context): { text: string } {
  if (!name) throw new Error("the name is empty");
  ctx.log(`greeting ${name}`);
  return { text: `Hello, ${name}!` };
}

// Try it with: --reply 'rates_get=0.9'
export async function convert({ amount, currency }: { amount: number; currency: string }, ctx: Context): Promise<number> {
  return amount * Number(await ctx.gateway.rates.get({ currency }));
}
