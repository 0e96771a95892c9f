// The official MCP client. Usage: mcp-client.mjs URL legacy|auto KEY.
// It prints the protocol revision, then handles each input line: "list", "abort", or the parameters of a tool call.
import { createInterface } from "node:readline";

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const [url, mode, key] = process.argv.slice(2);
const printJson = (value) => console.log(JSON.stringify(value));

const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
const requestInit = { headers: { authorization: `Bearer ${key}` } };
await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));
printJson(client.getNegotiatedProtocolVersion());

let abortController;
for await (const line of createInterface({ input: process.stdin })) {
  const command = JSON.parse(line);
  if (command === "list") {
    printJson(await client.listTools());
  } else if (command === "abort") {
    abortController.abort();
  } else {
    abortController = new AbortController();
    client
      .callTool(command, { signal: abortController.signal, onprogress: printJson })
      .then(printJson, (error) => printJson({ thrown: error.message }));
  }
}
