// Runs an OpenID provider, and has MCP's own client find it, get a token from it, and call a tool.
// Arguments: the provider's port, and the MCP server's URL.

const { Client, ClientCredentialsProvider, StreamableHTTPClientTransport } = require("@modelcontextprotocol/client");
const { Provider } = require("oidc-provider");

async function main(port, url) {
  const issuer = `http://127.0.0.1:${port}`;
  const client_secret = "a secret that is long enough for the provider";
  new Provider(issuer, {
    clients: [{ client_id: "agent", client_secret, grant_types: ["client_credentials"], redirect_uris: [], response_types: [] }],
    features: {
      clientCredentials: { enabled: true },
      resourceIndicators: { getResourceServerInfo: (_, audience) => ({ audience, scope: "tools", accessTokenFormat: "jwt" }) },
    },
  }).listen(port, "127.0.0.1");
  // The server tries an issuer that was down again every two seconds.
  const status = () => fetch(new URL("/status", url), { headers: { authorization: "Bearer s3cret" } });
  while ((await (await status()).json()).problems.length) await new Promise((resolve) => setTimeout(resolve, 100));

  const authProvider = new ClientCredentialsProvider({ clientId: "agent", clientSecret: client_secret, expectedIssuer: issuer });
  const client = new Client({ name: "test", version: "0" });
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { authProvider }));
  const { tools } = await client.listTools();
  const result = await client.callTool({ name: "stunts__go", arguments: {} });
  process.stdout.write(`${JSON.stringify({ tools, result })}\n`, () => process.exit());
}

console.info = console.error;
main(...process.argv.slice(2));
