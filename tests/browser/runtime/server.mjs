// @copilotkit/runtime in front of the service's plain endpoint: node server.mjs PORT SERVICE_URL
import { createServer, request } from "node:http";

import { HttpAgent } from "@ag-ui/client";
import { CopilotRuntime } from "@copilotkit/runtime/v2";
import { createCopilotNodeListener } from "@copilotkit/runtime/v2/node";

const [port, service] = process.argv.slice(2);
const agents = { default: new HttpAgent({ url: `${service}/` }) };
const runtime = createCopilotNodeListener({
  runtime: new CopilotRuntime({ agents }),
  basePath: "/",
});

/** The page's files and the approvals API still come from the service. */
function forward(incoming, outgoing) {
  const { method, headers } = incoming;
  const upstream = request(service + incoming.url, { method, headers }, (response) => {
    outgoing.writeHead(response.statusCode, response.headers).flushHeaders();
    response.pipe(outgoing);
  });
  upstream.on("error", () => outgoing.destroy());
  outgoing.on("close", () => upstream.destroy());
  incoming.pipe(upstream);
}

createServer((incoming, outgoing) =>
  (/^\/(info|agent)\b/.test(incoming.url) ? runtime : forward)(incoming, outgoing),
).listen(Number(port), "127.0.0.1");
