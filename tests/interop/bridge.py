"""Calls the official Python client (1.x) for tests/scenarios/interop/bridge.rs, which defines the protocol."""

import asyncio
import json
import sys

import grpc
import httpx
import jwt
from a2a import types
from a2a.client import AuthInterceptor, ClientConfig, ClientFactory, CredentialService
from a2a.utils.signing import create_signature_verifier
from google.protobuf.json_format import MessageToDict, ParseDict

UNARY_METHODS = {
    "GetTask": ("get_task", types.GetTaskRequest),
    "ListTasks": ("list_tasks", types.ListTasksRequest),
    "CancelTask": ("cancel_task", types.CancelTaskRequest),
    "CreateTaskPushNotificationConfig": ("create_task_push_notification_config", types.TaskPushNotificationConfig),
    "GetTaskPushNotificationConfig": ("get_task_push_notification_config", types.GetTaskPushNotificationConfigRequest),
    "ListTaskPushNotificationConfigs": (
        "list_task_push_notification_configs",
        types.ListTaskPushNotificationConfigsRequest,
    ),
    "DeleteTaskPushNotificationConfig": (
        "delete_task_push_notification_config",
        types.DeleteTaskPushNotificationConfigRequest,
    ),
    "GetExtendedAgentCard": ("get_extended_agent_card", types.GetExtendedAgentCardRequest),
}


class StaticCredentialService(CredentialService):
    """Returns one key for every scheme. The SDK selects the header from the agent card."""

    def __init__(self, key):
        self.key = key

    async def get_credentials(self, security_scheme_name, context):
        return self.key


def fetch_published_key(key_id, jwks_url):
    return jwt.PyJWKClient(jwks_url).get_signing_key(key_id)


class Bridge:
    def __init__(self):
        self.http = httpx.AsyncClient(timeout=None)

    async def connect(self, url, binding, key=None, verify=False):
        self.config = ClientConfig(
            httpx_client=self.http,
            grpc_channel_factory=lambda url: grpc.aio.insecure_channel(url.removeprefix("http://")),
            supported_protocol_bindings=[binding],
        )
        cards = []

        def record_card(card):
            if verify:
                create_signature_verifier(fetch_published_key, ["ES256"])(card)
            cards.append(card)

        factory = ClientFactory(self.config)
        self.client = await factory.create_from_url(
            url, [AuthInterceptor(StaticCredentialService(key))], signature_verifier=record_card
        )
        return cards[0]

    async def call_method(self, method, params):
        match method:
            case "connect":
                return await self.connect(**params)
            case "next":
                return await anext(self.events, None)
            case "SendMessage":
                self.config.streaming = False
                [response] = [
                    event async for event in self.client.send_message(ParseDict(params, types.SendMessageRequest()))
                ]
                return response
            case "SendStreamingMessage":
                self.config.streaming = True
                self.events = self.client.send_message(ParseDict(params, types.SendMessageRequest()))
                return await anext(self.events)
            case "SubscribeToTask":
                self.config.streaming = True
                self.events = self.client.subscribe(ParseDict(params, types.SubscribeToTaskRequest()))
                return await anext(self.events)
        name, request = UNARY_METHODS[method]
        return await getattr(self.client, name)(ParseDict(params, request()))


async def main():
    bridge = Bridge()
    while line := await asyncio.to_thread(sys.stdin.readline):
        try:
            result = await bridge.call_method(**json.loads(line))
            response = {"result": None if result is None else MessageToDict(result)}
        except Exception as error:  # The scenario asserts on every error
            response = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(response), flush=True)


asyncio.run(main())
