"""Client sockets that carry HTTP through the host, for urllib, urllib3, requests and any library built like them."""

import io
import math
import socket
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, NoReturn, Self

from .. import _host, http
from .._host import HostError
from .http_wire import RequestParser, ResponseEncoder, to_os_error
from .tls import reject_option


class HttpSocket(socket.socket):
    """Buffers a request, and sends it on the first read, by when the library has set its read timeout."""

    # The base class's descriptors read a real socket, which this never opens.
    family = type = proto = timeout = None  # type: ignore[assignment]

    def __init__(
        self, family: int = socket.AF_INET, type: int = socket.SOCK_STREAM, proto: int = 0, fileno: Any = None
    ):
        if type != socket.SOCK_STREAM or fileno is not None:
            self._reject_call()
        vars(self).update(family=family, type=type, proto=proto, timeout=socket.getdefaulttimeout())
        self._address: tuple[str, int] | None = None
        self._scheme = "http"
        self._parser = RequestParser()
        self._response: http.Response | None = None
        self._encoded_response: Iterator[bytes] = iter(())
        self._unread = memoryview(b"")
        # `socket.socket` counts the open results of `makefile` here, and closes when they do.
        self._io_refs = 0
        self._closed = False

    def _reject_call(self, *arguments: object) -> NoReturn:
        raise PermissionError("a sandbox has no raw sockets: it can send HTTP requests, and cannot listen")

    bind = listen = accept = sendto = _reject_call

    def __repr__(self) -> str:
        return f"<HTTP socket to {self._address}>"

    def __enter__(self) -> Self:
        return self

    def connect(self, address: Any) -> None:
        self._address = address[0], address[1]

    def start_tls(self, server_hostname: str | None) -> None:
        if server_hostname and server_hostname.lower() != self.getpeername()[0].lower().rstrip("."):
            reject_option("a TLS server name that differs from the URL")
        self._scheme = "https"

    def getpeername(self) -> tuple[str, int]:
        if self._address is None:
            raise OSError("the socket is not connected")
        return self._address

    def getsockname(self) -> tuple[str, int]:
        return "0.0.0.0", 0

    def settimeout(self, timeout: float | None) -> None:
        vars(self)["timeout"] = timeout

    def gettimeout(self) -> float | None:
        return self.timeout

    def _ignore_call(self, *arguments: object, **keywords: object) -> None:
        """These describe a connection that the host owns."""

    setsockopt = setblocking = shutdown = _ignore_call
    getpeercert = version = cipher = selected_alpn_protocol = _ignore_call

    def sendall(self, data: Any, flags: int = 0) -> None:
        self._parser.feed(data)

    def send(self, data: Any, flags: int = 0) -> int:
        self._parser.feed(data)
        return memoryview(data).nbytes

    def take_request(self) -> http.Request | None:
        host, port = self.getpeername()
        request = self._parser.take_request(self._scheme, f"[{host}]:{port}" if ":" in host else f"{host}:{port}")
        if request:
            request.timeout = self.timeout or math.inf
        return request

    def recv(self, size: int, flags: int = 0) -> bytes:
        try:
            if self._response is None:
                request = self.take_request()
                if request is None:
                    self._reject_call()
                self._response = _host.current.http_send(request)
                encoder = ResponseEncoder(request, self._response)
                chunks = map(encoder.encode_chunk, self._response)
                self._encoded_response = chain([encoder.head], chunks, [encoder.trailer])
            self._unread = self._unread or memoryview(next(self._encoded_response, b""))
        except HostError as error:
            raise to_os_error(error) from None
        data = bytes(self._unread[:size])
        self._unread = self._unread[size:]
        return data

    def recv_into(self, buffer: Any, nbytes: int = 0, flags: int = 0) -> int:
        view = memoryview(buffer).cast("B")
        data = self.recv(nbytes or len(view))
        view[: len(data)] = data
        return len(data)

    def _real_close(self) -> None:
        # A request that was written and never read has still been sent.
        with suppress(OSError, NotImplementedError):
            if self._response is None and self._address:
                self.recv(io.DEFAULT_BUFFER_SIZE)
        if self._response:
            self._response.close()


def _get_address_info(host: Any, port: Any, family: int = 0, *arguments: int, **keywords: int) -> list[Any]:
    """The host resolves names when it connects, so a name stands for its own address."""
    name = host.decode("ascii") if isinstance(host, bytes) else host or "localhost"
    return [(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP, "", (name, int(port or 0)))]


def install_sockets(module: Any) -> None:
    module.socket = HttpSocket
    module.getaddrinfo = _get_address_info
