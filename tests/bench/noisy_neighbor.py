"""What tenant `b` and `/healthz` experience while tenant `a` overloads the host."""

import asyncio
import contextlib
import math
import multiprocessing
import os
import resource
import socket
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from clients import DURATION_SECONDS, HELLO_PART, REVERSE_FRAGMENTS
from overloads import (
    CONNECTION_ERRORS,
    OVERLOADS,
    Overload,
    Target,
    build_send_call,
    hang_outbound_calls,
    send_half_bodies,
)
from servers import Warren
from transports import PROTOCOLS, Call, EncodedCall, create_client, encode_call

MEMORY_LIMIT_MIB = 1024
# Includes the start of the overload, which is its heaviest part.
RUN_SECONDS = 2 * DURATION_SECONDS
REQUEST_INTERVAL_SECONDS = 0.01
HEALTH_INTERVAL_SECONDS = 0.1
REQUEST_TIMEOUT_SECONDS = 10
UPSTREAM_REPLY = b"upstream-reply"
HEALTH_CALL = EncodedCall("/healthz", {"content-length": "0"}, b"")
# For probes, and for tenant `b` when the overload has no protocol.
DEFAULT_PROTOCOL = PROTOCOLS[0]


@dataclass
class Measurement:
    latencies: list[float] = field(default_factory=list)
    error_count: int = 0

    def get_percentile_ms(self, fraction: float) -> float:
        return 1000 * sorted(self.latencies)[math.ceil(fraction * len(self.latencies)) - 1]


@contextlib.contextmanager
def start_process(run: Callable[[], None]) -> Iterator[None]:
    """Runs `run` in a child process, so that it does not share an interpreter with the measurements."""
    process = multiprocessing.get_context("fork").Process(target=run, daemon=True)
    process.start()
    try:
        yield
        if not process.is_alive():
            raise RuntimeError(f"a child process exited with {process.exitcode} before the end of the run")
    finally:
        process.kill()
        process.join()


async def serve_upstream(listener: socket.socket) -> None:
    async def handle_connection(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(*CONNECTION_ERRORS):
            while True:
                if b"/hang" not in await reader.readuntil(b"\r\n\r\n"):
                    writer.write(
                        b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n" % len(UPSTREAM_REPLY) + UPSTREAM_REPLY
                    )
        writer.close()

    await (await asyncio.start_server(handle_connection, sock=listener, backlog=4096)).serve_forever()


async def measure_calls(
    target: Target, call: EncodedCall, expected: bytes, interval: float, end_time: float, is_probe: bool = False
) -> Measurement:
    """Repeats `call` until `end_time`. A probe opens a new HTTP/1.1 connection each time, as a kubelet does."""
    measurement = Measurement()
    client = create_client(target.protocol, target.host.port)
    while not measurement.latencies or time.monotonic() < end_time:
        if is_probe:
            client = create_client(DEFAULT_PROTOCOL, target.host.port)
        start_time = time.monotonic()
        try:
            reply = await asyncio.wait_for(client.call_method(call), REQUEST_TIMEOUT_SECONDS)
        except CONNECTION_ERRORS:
            reply = b""
        measurement.latencies.append(time.monotonic() - start_time)
        measurement.error_count += expected not in reply
        await asyncio.sleep(interval)
    return measurement


def select_call(overload: Overload, target: Target) -> tuple[Call, bytes]:
    """Returns the call that tenant `b` repeats, and a fragment of its expected reply."""
    if overload.run is hang_outbound_calls:
        return build_send_call("b", "probe", {"data": {"op": "http", "url": target.upstream_url}}), UPSTREAM_REPLY
    return build_send_call("b", "reverse", HELLO_PART), REVERSE_FRAGMENTS[0].encode()


async def measure_neighbor(overload: Overload, target: Target, seconds: float) -> tuple[Measurement, Measurement]:
    call, expected = select_call(overload, target)
    end_time = time.monotonic() + seconds
    calls, probes = await asyncio.gather(
        measure_calls(target, encode_call(target.protocol, call), expected, REQUEST_INTERVAL_SECONDS, end_time),
        measure_calls(target, HEALTH_CALL, b'"ok"', HEALTH_INTERVAL_SECONDS, end_time, is_probe=True),
    )
    if overload.run is send_half_bodies:
        large_call = encode_call(target.protocol, build_send_call("b", "echo", {"text": "x" * 10_000_000}))
        calls.error_count += (await measure_calls(target, large_call, b"x" * 1000, 0, end_time)).error_count
    return calls, probes


def run_overload(overload: Overload, protocol: str, upstream_url: str) -> tuple[str, str, str]:
    config = f'server.memory = "{MEMORY_LIMIT_MIB}MiB"\n'
    config += "".join(f'tenants.{tenant}.agents.probe.allow_hosts = ["{upstream_url}"]\n' for tenant in "ab")
    with Warren("a/misbehave", "a/probe", "b/reverse", "b/echo", "b/probe", config=config) as host:
        target = Target(host, protocol, overload.prepare(host), upstream_url)
        # The first call of an agent loads its code.
        asyncio.run(measure_neighbor(overload, target, seconds=0))

        def apply_overload() -> None:
            # Both tenants' clients share a core, and the measured one must not wait for the other.
            os.nice(15)
            asyncio.run(overload.run(target))

        with start_process(apply_overload):
            calls, probes = asyncio.run(measure_neighbor(overload, target, RUN_SECONDS))
            peak_mib = host.read_peak_resident_bytes() >> 20
    name = f"Noisy neighbor: {overload.description}" + (f", {protocol}" if overload.uses_protocol else "")
    result = f"{calls.error_count} errors, p99 {calls.get_percentile_ms(0.99):.1f} ms"
    details = (
        f"{len(calls.latencies)} calls of tenant B; slowest /healthz {probes.get_percentile_ms(1):.0f} ms with "
        f"{probes.error_count} errors; peak resident {peak_mib:,} of {MEMORY_LIMIT_MIB:,} MiB"
    )
    return name, result, details


def measure_noisy_neighbor() -> Iterator[tuple[str, str, str]]:
    """Set BENCH_OVERLOAD to run only the overloads whose description contains that text."""
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        start_process(lambda: asyncio.run(serve_upstream(listener))),
    ):
        upstream_url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        for overload in OVERLOADS:
            if os.environ.get("BENCH_OVERLOAD", "") in overload.description:
                for protocol in PROTOCOLS if overload.uses_protocol else [DEFAULT_PROTOCOL]:
                    yield run_overload(overload, protocol, upstream_url)


CASES = {"noisy-neighbor": measure_noisy_neighbor}
