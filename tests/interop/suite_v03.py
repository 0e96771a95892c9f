"""Runs every operation of the official Python client for A2A 0.3. Usage: suite_v03.py URL WEBHOOK [KEY].

The agent at URL is the `probe` guest. Prints the id of the task whose updates went to WEBHOOK.
"""

import asyncio
import sys
from uuid import uuid4

import httpx
from a2a import types
from a2a.client import A2ACardResolver, AuthInterceptor, ClientConfig, ClientFactory, CredentialService
from a2a.client.errors import A2AClientHTTPError, A2AClientJSONRPCError
from a2a.types import TaskIdParams, TaskQueryParams, TaskState

INPUT_REQUIRED_OP = {"op": "end", "state": "input-required", "text": "Which city?"}
COMPLETE_OP = {"op": "end", "state": "completed", "text": "Booked"}


class StaticCredentialService(CredentialService):
    def __init__(self, key):
        self.key = key

    async def get_credentials(self, security_scheme_name, context):
        return self.key


def build_message(*ops, parts=(), task=None):
    parts = [*(types.Part(types.DataPart(data=op)) for op in ops), *parts]
    return types.Message(message_id=str(uuid4()), role=types.Role.user, parts=parts, task_id=task and task.id)


def get_texts(container):
    return [part.root.text for part in container.parts]


async def send_message(client, request):
    [(task, _)] = [event async for event in client.send_message(request)]
    return task


async def expect_error(error_type, call):
    try:
        await call
    except error_type as error:
        return error
    raise AssertionError(f"expected {error_type.__name__}, but the call succeeded")


async def check_part_kinds(client):
    parts = [
        types.Part(types.TextPart(text="Grüße, 世界")),
        types.Part(types.DataPart(data={"big": 2**53 + 1, "list": [True, "x"]})),
        types.Part(types.FilePart(file=types.FileWithBytes(bytes="AP/+", name="a.bin", mime_type="image/png"))),
        types.Part(types.FilePart(file=types.FileWithUri(uri="urn:warren:test:file", mime_type="text/csv"))),
    ]
    task = await send_message(client, build_message({"op": "echo"}, parts=parts))
    assert task.status.state == TaskState.completed, task
    assert task.artifacts[0].parts == parts, task
    assert await client.get_task(TaskQueryParams(id=task.id)) == task

    [reply] = [
        event async for event in client.send_message(build_message({"op": "end", "state": "reply", "text": "Hi"}))
    ]
    assert get_texts(reply) == ["Hi"], reply


async def check_streaming(streaming):
    request = build_message({"op": "working"}, {"op": "stream", "chunks": ["a", "b", "c"]}, COMPLETE_OP)
    events = [event async for event in streaming.send_message(request)]
    task, last_update = events[-1]
    assert events[0][1] is None, "the task comes first"
    assert last_update.final and last_update.status.state == TaskState.completed, last_update
    # The SDK assembled this artifact from the chunks.
    assert ["".join(get_texts(artifact)) for artifact in task.artifacts if artifact.name != "result"] == ["abc"], task

    task, last_update = [event async for event in streaming.send_message(build_message(INPUT_REQUIRED_OP))][-1]
    assert last_update.final and last_update.status.state == TaskState.input_required, last_update


async def check_input_required_with_subscription(client, streaming, webhook):
    task = await send_message(client, build_message(INPUT_REQUIRED_OP))
    assert (task.status.state, get_texts(task.status.message)) == (TaskState.input_required, ["Which city?"]), task

    config = types.PushNotificationConfig(id="hook", url=webhook, token="hook-token")
    task_config = types.TaskPushNotificationConfig(task_id=task.id, push_notification_config=config)
    assert await client.set_task_callback(task_config) == task_config
    config_key = types.GetTaskPushNotificationConfigParams(id=task.id, push_notification_config_id="hook")
    assert await client.get_task_callback(config_key) == task_config

    events = streaming.resubscribe(TaskIdParams(id=task.id))
    assert (await anext(events))[0].status.state == TaskState.input_required
    final_task = await send_message(client, build_message(COMPLETE_OP, task=task))
    assert (final_task.id, final_task.context_id, get_texts(final_task.status.message)) == (
        task.id,
        task.context_id,
        ["Booked"],
    ), final_task
    assert [update async for _, update in events][-1].status == final_task.status
    return task


async def check_cancellation(client, streaming):
    events = streaming.send_message(build_message({"op": "working"}, {"op": "sleep", "ms": 600_000}))
    task, _ = await anext(events)
    assert (await client.cancel_task(TaskIdParams(id=task.id))).status.state == TaskState.canceled
    assert [update async for _, update in events][-1].status.state == TaskState.canceled
    assert (
        await expect_error(A2AClientJSONRPCError, client.cancel_task(TaskIdParams(id=task.id)))
    ).error.code == -32002


async def check_errors(client, streaming):
    for call in client.get_task(TaskQueryParams(id="none")), anext(streaming.resubscribe(TaskIdParams(id="none"))):
        assert (await expect_error(A2AClientJSONRPCError, call)).error.code == -32001


async def main(url, webhook, key=None):
    async with httpx.AsyncClient(timeout=None) as http:
        card = await A2ACardResolver(http, url).get_agent_card()
        assert (card.name, card.protocol_version) == ("Café", "0.3.0"), card

        def create_client(key, streaming=False):
            factory = ClientFactory(ClientConfig(httpx_client=http, streaming=streaming))
            return factory.create(card, interceptors=[AuthInterceptor(StaticCredentialService(key))])

        client = create_client(key)
        streaming = create_client(key, streaming=True)
        await check_part_kinds(client)
        await check_streaming(streaming)
        pushed_task = await check_input_required_with_subscription(client, streaming, webhook)
        await check_cancellation(client, streaming)
        await check_errors(client, streaming)
        if key:
            assert (await client.get_card()).description == "For members"
            assert (
                await expect_error(A2AClientHTTPError, send_message(create_client("wrong"), build_message(COMPLETE_OP)))
            ).status_code == 401
        print(pushed_task.id)


asyncio.run(main(*sys.argv[1:]))
