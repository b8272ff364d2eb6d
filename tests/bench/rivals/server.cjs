// 100 tools on the official TypeScript SDK, with no sandbox. The argument is a port.

const http = require("node:http");
const { McpServer } = require("@modelcontextprotocol/sdk/server/mcp.js");
const { StreamableHTTPServerTransport } = require("@modelcontextprotocol/sdk/server/streamableHttp.js");
const { z } = require("zod");

// One server keeps a session for each client. A stateless one would register every tool again for each request.
/** @type {Map<string, StreamableHTTPServerTransport>} */
const sessions = new Map();

async function open() {
  const server = new McpServer({ name: "rival", version: "1" });
  for (let index = 0; index < 100; index++) {
    server.registerTool(`p${index}__add`, { inputSchema: { a: z.number(), b: z.number() } }, ({ a, b }) => ({
      content: [{ type: "text", text: String(a + b + index) }],
    }));
  }
  const transport = new StreamableHTTPServerTransport({
    sessionIdGenerator: () => crypto.randomUUID(),
    onsessioninitialized: (id) => void sessions.set(id, transport),
    enableJsonResponse: true,
  });
  await server.connect(transport);
  return transport;
}

http
  .createServer(async (request, response) => {
    if (request.url !== "/mcp") return void response.end();
    const transport = sessions.get(String(request.headers["mcp-session-id"])) ?? (await open());
    await transport.handleRequest(request, response);
  })
  .listen(Number(process.argv[2]), "127.0.0.1");
