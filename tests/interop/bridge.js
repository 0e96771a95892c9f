// Calls the official JavaScript client for tests/scenarios/interop/bridge.rs, which defines the protocol.

import { createPublicKey } from "node:crypto";
import process from "node:process";
import { createInterface } from "node:readline";

import * as a2a from "@a2a-js/sdk";
import {
  ClientFactory,
  DefaultAgentCardResolver,
  JsonRpcTransportFactory,
  RestTransportFactory,
} from "@a2a-js/sdk/client";
import { GrpcTransportFactory } from "@a2a-js/sdk/client/grpc";

// The SDK logs each signature that it skips, and stdout is reserved for responses.
console.debug = () => {};

const legacyCompat = { enabled: true };
const transports = {
  JSONRPC: new JsonRpcTransportFactory({ legacyCompat }),
  "HTTP+JSON": new RestTransportFactory(),
  GRPC: new GrpcTransportFactory(),
};

const unaryMethods = {
  GetTask: ["getTask", a2a.GetTaskRequest, a2a.Task],
  ListTasks: ["listTasks", a2a.ListTasksRequest, a2a.ListTasksResponse],
  CancelTask: ["cancelTask", a2a.CancelTaskRequest, a2a.Task],
  CreateTaskPushNotificationConfig: [
    "createTaskPushNotificationConfig",
    a2a.TaskPushNotificationConfig,
    a2a.TaskPushNotificationConfig,
  ],
  GetTaskPushNotificationConfig: [
    "getTaskPushNotificationConfig",
    a2a.GetTaskPushNotificationConfigRequest,
    a2a.TaskPushNotificationConfig,
  ],
  ListTaskPushNotificationConfigs: [
    "listTaskPushNotificationConfig",
    a2a.ListTaskPushNotificationConfigsRequest,
    a2a.ListTaskPushNotificationConfigsResponse,
  ],
  DeleteTaskPushNotificationConfig: ["deleteTaskPushNotificationConfig", a2a.DeleteTaskPushNotificationConfigRequest],
};

let client, options, events;

async function fetchPublishedKey(keyId, jwksUrl) {
  const { keys } = await (await fetch(jwksUrl)).json();
  return createPublicKey({ format: "jwk", key: keys.find((key) => key.kid === keyId) });
}

// The JSON is verified, because the SDK's verifier loses `securitySchemes` from a card that its resolver has parsed.
async function fetchVerified(...request) {
  const response = await fetch(...request);
  await a2a.verifyAgentCardSignature(fetchPublishedKey)(await response.clone().json());
  return response;
}

async function connect({ url, binding, key, verify }) {
  const cardResolver = new DefaultAgentCardResolver({ legacyCompat, fetchImpl: verify ? fetchVerified : fetch });
  // The SDK resolves the card's path against the URL, so the last segment needs its slash.
  const card = await cardResolver.resolve(`${url}/`);
  client = await new ClientFactory({ transports: [transports[binding]], cardResolver }).createFromAgentCard(card);
  options = { serviceParameters: key ? { "X-API-Key": key } : {} };
  return card;
}

async function readNextEvent() {
  const { done, value } = await events.next();
  return done ? null : a2a.StreamResponse.toJSON(value);
}

async function callMethod({ method, params }) {
  switch (method) {
    case "connect":
      return connect(params);
    case "next":
      return readNextEvent();
    case "SendMessage": {
      const result = await client.sendMessage(a2a.SendMessageRequest.fromJSON(params), options);
      return "messageId" in result ? { message: a2a.Message.toJSON(result) } : { task: a2a.Task.toJSON(result) };
    }
    case "SendStreamingMessage":
      events = client.sendMessageStream(a2a.SendMessageRequest.fromJSON(params), options);
      return readNextEvent();
    case "SubscribeToTask":
      events = client.resubscribeTask(a2a.SubscribeToTaskRequest.fromJSON(params), options);
      return readNextEvent();
    case "GetExtendedAgentCard":
      return client.getAgentCard(options);
  }
  const [name, request, response] = unaryMethods[method];
  const result = await client[name](request.fromJSON(params), options);
  return response ? response.toJSON(result) : null;
}

for await (const line of createInterface({ input: process.stdin })) {
  const response = await callMethod(JSON.parse(line)).then(
    (result) => ({ result }),
    // In 0.3 the SDK wraps the error that a stream reports.
    (error) => ({ error: [error.cause, error].filter(Boolean).join("; ") }),
  );
  console.log(JSON.stringify(response));
}
