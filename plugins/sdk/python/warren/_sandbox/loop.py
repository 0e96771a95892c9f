"""The asyncio loop of a sandbox. It waits in the host for timers, HTTP, models, tools and other agents at once."""

import asyncio
import math
import time
from collections.abc import Callable
from typing import Any, TypeVar

from wit_world.imports.warren.agent_v1 import poll

from .._host import HostError
from . import scheduler

_T = TypeVar("_T")
_MAX_TIMEOUT_MS = 0xFFFF_FFFF


class EventLoop(asyncio.BaseEventLoop):
    def __init__(self) -> None:
        super().__init__()
        self._selector = self
        self.pollables: dict[asyncio.Future[None], poll.Pollable] = {}
        #: Held by the one call that waits for the sandbox's limit of open requests.
        self.admission_lock = asyncio.Lock()
        #: That call's wake-up. Its result says whether anything has happened that could have closed a request.
        self.admission_waiter: asyncio.Future[bool] | None = None
        self._has_progressed = False

    def select(self, timeout: float | None) -> list[object]:
        if scheduler.pending_jobs:
            scheduler.run_pending_jobs()
            timeout = 0
        is_stalled = timeout is None and not self.pollables
        waiter = self.admission_waiter
        if waiter and not waiter.done() and timeout != 0 and (self._has_progressed or is_stalled):
            waiter.set_result(self._has_progressed)
            self._has_progressed = False
        elif is_stalled:
            scheduler.raise_deadlock("the event loop awaits something that nothing will complete")
        elif self.pollables:
            self._poll_host(timeout)
        elif timeout:
            time.sleep(timeout)
            self._has_progressed = True
        return []

    def _poll_host(self, timeout: float | None) -> None:
        futures = list(self.pollables)
        timeout_ms = None if timeout is None else min(math.ceil(timeout * 1000), _MAX_TIMEOUT_MS)
        for index in poll.wait(list(self.pollables.values()), timeout_ms):
            self._has_progressed = True
            if not futures[index].done():
                futures[index].set_result(None)
        self._has_progressed |= timeout != 0

    def _process_events(self, events: list[object]) -> None:
        pass

    def _write_to_self(self) -> None:
        pass

    async def getaddrinfo(self, host: Any, port: Any, **options: Any) -> Any:
        import socket

        return socket.getaddrinfo(host, port, **options)

    async def sock_connect(self, sock: Any, address: Any) -> None:
        sock.connect(address)

    def _make_socket_transport(self, sock: Any, protocol: Any, waiter: Any = None, **_: Any) -> asyncio.Transport:
        from .socket_transport import HttpTransport

        return HttpTransport(self, sock, protocol, waiter)

    def _make_ssl_transport(
        self, sock: Any, protocol: Any, ssl_context: Any, waiter: Any = None, *, server_hostname: str, **_: Any
    ) -> asyncio.Transport:
        secure_socket = ssl_context.wrap_socket(sock, server_hostname=server_hostname)
        return self._make_socket_transport(secure_socket, protocol, waiter)


def _get_loop() -> EventLoop:
    loop = asyncio.get_running_loop()
    if not isinstance(loop, EventLoop):
        raise RuntimeError(f"{type(loop).__name__} cannot wait for the host; use asyncio's default event loop")
    return loop


async def wait_until_ready(pollable: poll.Pollable) -> None:
    loop = _get_loop()
    future = loop.create_future()
    loop.pollables[future] = pollable
    try:
        await future
    finally:
        del loop.pollables[future]


async def begin_operation(begin: Callable[[], _T]) -> _T:
    """Calls `begin`, and queues it for as long as the sandbox's other open requests fill the host's limit."""
    loop = _get_loop()
    async with loop.admission_lock:
        while True:
            try:
                return begin()
            except HostError as error:
                # A token quota has the same code, and waiting does not restore it.
                if error.code != "limit" or "requests open" not in error.message:
                    raise
                loop.admission_waiter = loop.create_future()
                if not await loop.admission_waiter:
                    raise


def install_event_loop(module: Any) -> None:
    module.EventLoop = module.SelectorEventLoop = EventLoop
    module.unix_events._UnixDefaultEventLoopPolicy._loop_factory = EventLoop
