// The web server, model and MCP server that the checks call, on two loopback origins. Prints `port N`.

import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";

const barriers = new Map();

/** Resolves once `count` requests have arrived under `name`, which happens only if they overlap. */
function waitAtBarrier(name, count) {
  const barrier = barriers.getOrInsert(name, { arrivalCount: 0, ...Promise.withResolvers() });
  if (++barrier.arrivalCount === Number(count)) {
    barriers.delete(name);
    barrier.resolve();
  }
  return barrier.promise;
}

const routes = {
  echo({ request, response, body }) {
    const { authorization = null, "content-type": type = null } = request.headers;
    response.end(JSON.stringify({ method: request.method, authorization, type, body: body.toString() }));
  },
  mirror: ({ request, response, body }) =>
    response.writeHead(200, { "content-type": request.headers["content-type"] }).end(body),
  redirect({ response, query }) {
    const location = query.get("to").replace("OTHER", `http://127.0.0.1:${other.address().port}`);
    response.writeHead(Number(query.get("status")), { location }).end("moved");
  },
  loop: ({ response }) => response.writeHead(302, { location: "/loop" }).end(),
  empty: ({ response }) => response.writeHead(204, { "set-cookie": ["a=1", "b=2"] }).end(),
  hang() {},
  async barrier({ response, query }) {
    await waitAtBarrier(query.get("name"), query.get("count"));
    response.end("released");
  },
  async gated({ response, query }) {
    response.write("first");
    await waitAtBarrier(query.get("name"), 2);
    response.end("second");
  },
  async v1({ response, body }) {
    const text = JSON.parse(body).messages[0].content;
    if (text === "overlap") await waitAtBarrier("overlap", 7);
    const choices = [{ index: 0, delta: { content: text }, finish_reason: "stop" }];
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(`data: ${JSON.stringify({ choices })}\n\ndata: [DONE]\n\n`);
  },
  async mcp({ request, response, body }) {
    if (request.method !== "POST") return response.writeHead(405).end();
    const { id, method, params } = JSON.parse(body);
    if (id === undefined) return response.writeHead(202).end();
    if (params?.arguments?.text === "overlap") await waitAtBarrier("overlap", 7);
    const result = {
      initialize: {
        protocolVersion: "2025-06-18",
        capabilities: { tools: {} },
        serverInfo: { name: "echo", version: "1" },
      },
      "tools/list": { tools: [{ name: "echo", inputSchema: { type: "object" } }] },
      "tools/call": { content: [{ type: "text", text: params?.arguments?.text }] },
    }[method];
    const answer = result ? { result } : { error: { code: -32601, message: "no such method" } };
    response
      .writeHead(200, { "content-type": "application/json" })
      .end(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
  },
};

async function handleRequest(request, response) {
  const url = new URL(request.url, "http://127.0.0.1");
  await routes[url.pathname.split("/")[1]]({ request, response, query: url.searchParams, body: await buffer(request) });
}

const [main, other] = [0, 1].map(() => createServer(handleRequest).listen(0, "127.0.0.1"));
await Promise.all([main, other].map((server) => once(server, "listening")));
console.log(`port ${main.address().port}`);
