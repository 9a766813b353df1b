// Drives one of the TypeScript MCP clients. Each line of input is a list of requests, which are
// sent at once, and each line of output is the list of their results.

import { createInterface } from "node:readline";

const { library, negotiates, url, headers, command, env } = JSON.parse(process.argv[2]);
const load = async (...paths) =>
  Object.assign({}, ...(await Promise.all(paths.map((path) => import(`@modelcontextprotocol/${path}`)))));
const sdk = await (library === "sdk"
  ? load("sdk/client/index.js", "sdk/client/stdio.js", "sdk/client/streamableHttp.js")
  : load("client", "client/stdio"));

const options = negotiates ? { versionNegotiation: { mode: "auto" } } : {};
const client = new sdk.Client({ name: "test", version: "1" }, options);
await client.connect(
  url
    ? new sdk.StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } })
    : new sdk.StdioClientTransport({ command: command[0], args: command.slice(1), env }),
);

for await (const line of createInterface({ input: process.stdin })) {
  const sent = JSON.parse(line).map((call) => (call ? client.callTool(call) : client.listTools()));
  console.log(JSON.stringify(await Promise.all(sent)));
}
await client.close();
