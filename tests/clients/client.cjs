// Follows the plan on stdin with MCP's TypeScript client, and prints what it saw. The argument is
// the SDK's major version.

const { readFileSync } = require("node:fs");

const { Client, StreamableHTTPClientTransport, StdioClientTransport } = Object.assign(
  {},
  ...(process.argv[2] === "1"
    ? ["sdk/client/index.js", "sdk/client/streamableHttp.js", "sdk/client/stdio.js"]
    : ["client", "client/stdio"]
  ).map((path) => require(`@modelcontextprotocol/${path}`)),
);

async function main({ url, token, command, args, mode, calls }) {
  const requestInit = { headers: { authorization: `Bearer ${token}` } };
  const transport = url
    ? new StreamableHTTPClientTransport(new URL(url), { requestInit })
    : new StdioClientTransport({ command, args, env: process.env });
  const client = new Client({ name: "test", version: "0" }, { versionNegotiation: { mode } });
  await client.connect(transport);
  const { tools } = await client.listTools(undefined, { timeout: 300_000 });
  const [results, files] = [[], []];
  for (const [name, args] of calls) results.push(await client.callTool({ name, arguments: args }));
  for (const { uri } of (await client.listResources()).resources) {
    files.push((await client.readResource({ uri })).contents[0]);
  }
  console.log(JSON.stringify({ version: client.getNegotiatedProtocolVersion?.(), tools, results, files }));
  await client.close();
}

main(JSON.parse(readFileSync(0, "utf8")));
