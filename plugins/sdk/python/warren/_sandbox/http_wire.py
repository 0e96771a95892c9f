"""Translates between the HTTP/1.1 that a library writes to a socket and the host's `http` import."""

import re
from http import HTTPStatus

from .. import http
from .._host import HostError
from .tls import reject_option

_REQUEST_LINE = re.compile(r"([!-~]+) (\S+) HTTP/1\.[01]")
_REQUEST_START = re.compile(rb"[A-Z-]{1,32}( [!-~]* ?(H[ -~]*)?(\r|$)|$)")
#: Each response ends with its connection, so the host's framing does not apply.
_CONNECTION_HEADERS = {"connection", "keep-alive", "transfer-encoding"}
_DEFAULT_PORTS = {"http": 80, "https": 443}


def to_os_error(error: HostError) -> OSError:
    return (TimeoutError if error.code == "timeout" else ConnectionError)(error.message)


def check_headers(headers: dict[str, str], scheme: str, authority: str) -> None:
    """Raises for a header that the host would drop. Names are in lower case."""
    if "upgrade" in headers:
        raise NotImplementedError(f"a sandbox has only HTTP requests, and cannot upgrade one to {headers['upgrade']}")
    default_port = f":{_DEFAULT_PORTS.get(scheme)}"
    if headers.get("host", authority).lower().removesuffix(default_port) != authority.lower().removesuffix(
        default_port
    ):
        reject_option("a Host header that differs from the URL")


class RequestParser:
    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> None:
        self._buffer += data
        if self._buffer and not _REQUEST_START.match(self._buffer):
            raise PermissionError(
                "a sandbox has no raw sockets, only HTTP; reach this service through its HTTP API or an MCP server"
            )

    def take_request(self, scheme: str, authority: str) -> http.Request | None:
        """Removes the first request from the buffer. None if it is incomplete."""
        head_end = self._buffer.find(b"\r\n\r\n")
        if head_end < 0:
            return None
        request_line, *lines = self._buffer[:head_end].decode("latin-1").split("\r\n")
        match = _REQUEST_LINE.fullmatch(request_line)
        if not match:
            raise OSError(f"{request_line!r:.100} is not an HTTP/1.1 request line")
        method, target = match.groups()
        if not target.startswith("/"):
            reject_option("a proxy")
        headers: dict[str, str] = {}
        for line in lines:
            name, _, value = line.partition(":")
            name = name.lower()
            previous = headers[name] + ("; " if name == "cookie" else ", ") if name in headers else ""
            headers[name] = previous + value.strip()
        check_headers(headers, scheme, authority)
        body = self._take_body(head_end + 4, headers)
        return None if body is None else http.Request(method, f"{scheme}://{authority}{target}", headers, body, None)

    def _take_body(self, start: int, headers: dict[str, str]) -> bytes | None:
        buffer = self._buffer
        if "chunked" not in headers.get("transfer-encoding", "").lower():
            end = start + int(headers.get("content-length", 0))
            ranges = [(start, end)]
        elif not buffer.endswith(b"0\r\n\r\n"):
            return None
        else:
            ranges = []
            end = start
            while not ranges or ranges[-1][0] != ranges[-1][1]:
                size_end = buffer.find(b"\r\n", end)
                if size_end < 0:
                    return None
                size = int(buffer[end:size_end].partition(b";")[0], 16)
                ranges.append((size_end + 2, size_end + 2 + size))
                end = size_end + size + 4
        if end > len(buffer):
            return None
        body = b"".join(buffer[first:last] for first, last in ranges)
        del buffer[:end]
        return body


def get_reason_phrase(status: int) -> str:
    try:
        return HTTPStatus(status).phrase
    except ValueError:
        return ""


class ResponseEncoder:
    """Chunks a body of unknown length. Libraries read one that ends with its connection in blocks, which delays it."""

    def __init__(self, request: http.Request, response: http.Response) -> None:
        has_body = request.method != "HEAD" and response.status not in (204, 304)
        self._is_chunked = has_body and "content-length" not in response.headers
        lines = [f"HTTP/1.1 {response.status} {get_reason_phrase(response.status)}", "connection: close"]
        lines += [f"{name}: {value}" for name, value in response.header_list if name not in _CONNECTION_HEADERS]
        lines += ["transfer-encoding: chunked"] if self._is_chunked else []
        self.head = "\r\n".join([*lines, "", ""]).encode()
        self.trailer = b"0\r\n\r\n" if self._is_chunked else b""

    def encode_chunk(self, chunk: bytes) -> bytes:
        return b"%x\r\n%b\r\n" % (len(chunk), chunk) if self._is_chunked else chunk
