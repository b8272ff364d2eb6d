// Calls each function that a file exports, with the same arguments, and prints what they give.

const [file, args] = process.argv.slice(2);
const values = {};
for (const [name, run] of Object.entries(await import(file))) values[name] = await run(JSON.parse(args));
console.log(JSON.stringify(values));
