// An issuer that signs whatever it is asked to. It prints its URL, and then a token for each line on stdin.
// A line has an `id`, the `claims`, the `alg` of a new key to sign with, and whether that key is a `stranger`'s.

const { createInterface } = require("node:readline");
const { OAuth2Issuer, OAuth2Server } = require("oauth2-mock-server");

async function main() {
  const server = new OAuth2Server();
  let { kid } = await server.issuer.keys.generate("RS256");
  await server.start(0, "127.0.0.1");
  server.issuer.url = `http://127.0.0.1:${server.address().port}`;
  console.log(JSON.stringify({ id: 0, url: server.issuer.url }));
  for await (const line of createInterface({ input: process.stdin })) {
    const { id, claims, alg, stranger } = JSON.parse(line);
    const issuer = stranger ? Object.assign(new OAuth2Issuer(), { url: server.issuer.url }) : server.issuer;
    if (stranger) await issuer.keys.generate("RS256", { kid });
    if (alg) ({ kid } = await issuer.keys.generate(alg));
    const token = await issuer.buildToken({ kid, scopesOrTransform: (_, payload) => Object.assign(payload, claims) });
    console.log(JSON.stringify({ id, token }));
  }
}

main();
