"""The kinds of overload that tenant `a` applies in the `noisy-neighbor` case. Each runs until its process is killed."""

import asyncio
import contextlib
import resource
import time
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from clients import Connection, build_rpc, build_send, build_send_params
from servers import Warren, build_variant
from transports import Call, create_client, encode_call

NON_BLOCKING = {"returnImmediately": True}
LARGE_BODY_BYTES = 16_000_000
# Bounds the run time on a machine whose limit is in the millions. The host's own limit is lower.
MAX_CONNECTIONS = 15_000
CONNECTION_ERRORS = (OSError, asyncio.IncompleteReadError)


class Target(NamedTuple):
    host: Warren
    protocol: str
    # The result of the overload's `prepare`.
    task_id: str
    # A server that never answers `/hang`.
    upstream_url: str


def build_send_call(tenant: str, agent: str, part: dict[str, Any]) -> Call:
    return Call(tenant, agent, "SendMessage", build_send_params(part))


def create_large_task(host: Warren) -> str:
    """Creates a task that has reached the default `limits.output` of 64 MiB."""
    connection = Connection(host, "/tenants/a/agents/misbehave")
    task = connection.call_method(build_send({"text": "flood-chunks"}, configuration=NON_BLOCKING))["task"]
    listing_request = build_rpc("ListTasks", {"status": "TASK_STATE_FAILED", "historyLength": 0})
    while not connection.call_method(listing_request)["totalSize"]:
        time.sleep(0.05)
    return task["id"]


def create_waiting_task(host: Warren) -> str:
    request = build_send({"data": {"op": "end", "state": "input-required", "text": "?"}})
    return Connection(host, "/tenants/a/agents/probe").send_task(request, "TASK_STATE_INPUT_REQUIRED")["id"]


def build_read_calls(target: Target) -> list[Call]:
    get_call = Call("a", "misbehave", "GetTask", {"id": target.task_id})
    return [get_call, Call("a", "misbehave", "ListTasks", {"includeArtifacts": True})]


def get_max_connections() -> int:
    return min(resource.getrlimit(resource.RLIMIT_NOFILE)[0] - 100, MAX_CONNECTIONS)


async def hold_calls(target: Target, calls: list[Call], call_count: int, sent_fraction: float = 1) -> None:
    client = create_client(target.protocol, target.host.port)
    encoded_calls = [encode_call(target.protocol, call) for call in calls]

    async def start_call(index: int) -> None:
        call = encoded_calls[index % len(encoded_calls)]
        with contextlib.suppress(*CONNECTION_ERRORS):
            await client.start_call(call, int(len(call.body) * sent_fraction))

    await asyncio.gather(*map(start_call, range(call_count)))
    await asyncio.Event().wait()


async def repeat_calls(target: Target, calls: list[Call], worker_count: int) -> None:
    async def run_worker(index: int) -> None:
        client = create_client(target.protocol, target.host.port)
        call = encode_call(target.protocol, calls[index % len(calls)])
        while True:
            with contextlib.suppress(*CONNECTION_ERRORS):
                await client.call_method(call)

    await asyncio.gather(*map(run_worker, range(worker_count)))


async def read_slowly(target: Target) -> None:
    await hold_calls(target, build_read_calls(target), 100)


async def read_repeatedly(target: Target) -> None:
    await repeat_calls(target, build_read_calls(target), 32)


async def open_subscriptions(target: Target) -> None:
    await hold_calls(target, [Call("a", "probe", "SubscribeToTask", {"id": target.task_id})], get_max_connections())


async def send_half_bodies(target: Target) -> None:
    await hold_calls(target, [build_send_call("a", "probe", {"text": "x" * LARGE_BODY_BYTES})], 143, sent_fraction=0.5)


async def hang_outbound_calls(target: Target) -> None:
    part = {"data": {"op": "http", "url": f"{target.upstream_url}/hang"}}
    await hold_calls(target, [build_send_call("a", "probe", part)], 4096)


async def flood_chunks(target: Target) -> None:
    await repeat_calls(target, [build_send_call("a", "misbehave", {"text": "flood-chunks"})], 4)


async def open_idle_connections(target: Target) -> None:
    attempts = (asyncio.open_connection("127.0.0.1", target.host.port) for _ in range(get_max_connections()))
    _connections = await asyncio.gather(*attempts, return_exceptions=True)
    await asyncio.Event().wait()


async def compile_plugins(target: Target) -> None:
    # The time makes each digest new, so that the compiled code is not in the cache.
    for index in range(15):
        target.host.write_plugin(f"a/variant-{index}", build_variant("probe", time.time_ns()))
    await asyncio.Event().wait()


class Overload(NamedTuple):
    description: str
    run: Callable[[Target], Awaitable[None]]
    prepare: Callable[[Warren], str] = lambda _: ""
    uses_protocol: bool = True


OVERLOADS = (
    Overload("100 slow readers of a 64 MiB task", read_slowly, create_large_task),
    Overload("32 fast readers of a 64 MiB task", read_repeatedly, create_large_task),
    Overload("Subscriptions up to the open-file limit", open_subscriptions, create_waiting_task),
    Overload("143 half-sent 16 MB bodies", send_half_bodies),
    Overload("4,096 hanging outbound calls", hang_outbound_calls),
    Overload("A flood of artifact chunks", flood_chunks),
    Overload("Idle connections up to the open-file limit", open_idle_connections, uses_protocol=False),
    Overload("15 plugins to compile", compile_plugins, uses_protocol=False),
)
