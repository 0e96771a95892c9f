// An agent on the official JavaScript SDK, with one card per binding at /cards/streaming|polled/BINDING. Prints its URL.
import { once } from "node:events";
import { createRequire } from "node:module";
import { promisify } from "node:util";

// The SDK is installed for the interoperability tests.
const require = createRequire(new URL("../../../interop/", import.meta.url));
const { TaskState } = require("@a2a-js/sdk");
const { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } = require("@a2a-js/sdk/server");
const { jsonRpcHandler, restHandler, UserBuilder } = require("@a2a-js/sdk/server/express");
const { A2AService, grpcService } = require("@a2a-js/sdk/server/grpc");
const grpc = require("@grpc/grpc-js");
const express = require("express");

const executor = {
  async execute({ taskId, contextId, userMessage, context }, bus) {
    const value = `Hello, ${userMessage.parts[0].content.value}, from ${context.tenant}`;
    const working = { state: TaskState.TASK_STATE_WORKING };
    bus.publish(AgentEvent.task({ id: taskId, contextId, status: working, artifacts: [], history: [userMessage] }));
    const parts = [{ content: { $case: "text", value }, filename: "", mediaType: "" }];
    const artifact = { artifactId: "greeting", name: "", description: "", parts, extensions: [] };
    bus.publish(AgentEvent.artifactUpdate({ taskId, contextId, artifact, append: false, lastChunk: true }));
    bus.publish(AgentEvent.statusUpdate({ taskId, contextId, status: { state: TaskState.TASK_STATE_COMPLETED } }));
    bus.finished();
  },
  async cancelTask() {},
};

const application = express();
const httpServer = application.listen(0, "127.0.0.1");
await once(httpServer, "listening");
const url = `http://127.0.0.1:${httpServer.address().port}`;
const grpcServer = new grpc.Server();
const grpcPort = await promisify(grpcServer.bindAsync).call(
  grpcServer,
  "127.0.0.1:0",
  grpc.ServerCredentials.createInsecure(),
);

const addresses = { JSONRPC: `${url}/rpc`, "HTTP+JSON": `${url}/rest`, GRPC: `127.0.0.1:${grpcPort}` };
const supportedInterfaces = Object.entries(addresses).map(([protocolBinding, address]) => ({
  url: address,
  protocolBinding,
  protocolVersion: "1.0",
  tenant: "north",
}));
const card = { name: "Greeter", capabilities: { streaming: true }, supportedInterfaces };
const options = {
  requestHandler: new DefaultRequestHandler(card, new InMemoryTaskStore(), executor),
  userBuilder: UserBuilder.noAuthentication,
};
grpcServer.addService(A2AService, grpcService(options));
application.use("/rpc", jsonRpcHandler(options)).use("/rest", restHandler(options));
application.get("/cards/:mode/:binding", ({ params }, response) =>
  response.json({
    ...card,
    capabilities: { streaming: params.mode === "streaming" },
    supportedInterfaces: supportedInterfaces.filter(({ protocolBinding }) => protocolBinding === params.binding),
  }),
);
console.log(url);
