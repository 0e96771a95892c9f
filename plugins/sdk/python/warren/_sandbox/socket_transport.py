"""The asyncio transport of an `HttpSocket`, for aiohttp and `asyncio.open_connection`."""

import asyncio
from typing import Any

from .. import _host, http
from .._host import HostError
from .http_wire import ResponseEncoder, to_os_error
from .sockets import HttpSocket


class HttpTransport(asyncio.Transport):
    def __init__(
        self, loop: asyncio.AbstractEventLoop, sock: HttpSocket, protocol: Any, waiter: asyncio.Future[None] | None
    ) -> None:
        super().__init__({"socket": sock, "peername": sock.getpeername(), "sockname": sock.getsockname()})
        self._loop = loop
        self._socket = sock
        self._protocol = protocol
        self._exchange: asyncio.Task[None] | None = None
        self._is_closing = False
        self._is_reading = asyncio.Event()
        self._is_reading.set()
        loop.call_soon(protocol.connection_made, self)
        if waiter:
            loop.call_soon(lambda: None if waiter.done() else waiter.set_result(None))

    def write(self, data: Any) -> None:
        self._socket.sendall(data)
        if self._exchange is None and (request := self._socket.take_request()):
            self._exchange = self._loop.create_task(self._run_exchange(request))

    async def _run_exchange(self, request: http.Request) -> None:
        try:
            response = await _host.current.http_send_async(request)
            try:
                encoder = ResponseEncoder(request, response)
                self._protocol.data_received(encoder.head)
                async for chunk in response:
                    await self._is_reading.wait()
                    self._protocol.data_received(encoder.encode_chunk(chunk))
                if encoder.trailer:
                    self._protocol.data_received(encoder.trailer)
            finally:
                response.close()
            self._protocol.eof_received()
        except Exception as error:
            self._close_with(to_os_error(error) if isinstance(error, HostError) else error)
        else:
            self._close_with(None)

    def _close_with(self, error: Exception | None) -> None:
        if not self._is_closing:
            self._is_closing = True
            self._loop.call_soon(self._protocol.connection_lost, error)

    def close(self) -> None:
        if self._exchange:
            self._exchange.cancel()
        self._close_with(None)

    abort = close

    def is_closing(self) -> bool:
        return self._is_closing

    def get_protocol(self) -> Any:
        return self._protocol

    def set_protocol(self, protocol: Any) -> None:
        self._protocol = protocol

    def is_reading(self) -> bool:
        return self._is_reading.is_set()

    def pause_reading(self) -> None:
        self._is_reading.clear()

    def resume_reading(self) -> None:
        self._is_reading.set()

    def can_write_eof(self) -> bool:
        return False

    def get_write_buffer_size(self) -> int:
        return 0

    def set_write_buffer_limits(self, high: int | None = None, low: int | None = None) -> None:
        pass
