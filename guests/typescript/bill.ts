interface Bill {
  /** The amount before the tip. */
  amount: number;
  /** Who is paying. */
  people: string[];
  tip?: 0 | 10 | 15 | 20;
}

/** Splits a bill evenly. */
export function split({ amount, people, tip = 10 }: Bill) {
  const each = Math.ceil((amount * (100 + tip)) / people.length) / 100;
  return Object.fromEntries(people.map((name) => [name, each]));
}
