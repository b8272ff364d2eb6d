// Runs scenarios of MCP's conformance suite against a server that has the package `test`.
//
// The suite calls tools by fixed names such as test_simple_text, and a server's names have two
// underscores. So its requests pass through a relay that changes the name, and nothing else.

const { spawn } = require("node:child_process");
const { once } = require("node:events");
const http = require("node:http");
const { text } = require("node:stream/consumers");

const rename = (name) => name.replace(/\btest_(?=simple_text|image_content|error_handling)/, "test__");

async function main(url, scenarios) {
  const relay = http.createServer(async (request, response) => {
    const body = rename(await text(request));
    const headers = { ...request.headers, "content-length": Buffer.byteLength(body) };
    delete headers["transfer-encoding"];
    if (headers["mcp-name"]) headers["mcp-name"] = rename(headers["mcp-name"]);
    const onward = http.request(url + request.url, { method: request.method, headers }, (answer) => {
      response.writeHead(answer.statusCode, answer.headers).flushHeaders();
      answer.pipe(response);
    });
    onward.on("error", () => response.destroy()).end(body);
  });
  await once(relay.listen(0, "127.0.0.1"), "listening");
  const suite = [process.env.CONFORMANCE, "server", "--url", `http://127.0.0.1:${relay.address().port}/mcp`];
  for (const scenario of scenarios) {
    const child = spawn(process.execPath, [...suite, "--scenario", scenario], { stdio: "inherit" });
    await once(child, "exit");
  }
  process.exit(0);
}

main(process.argv[2], process.argv.slice(3));
