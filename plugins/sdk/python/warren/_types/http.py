"""The data types of `warren.http`."""

import json as _json
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from .._content import Json


@dataclass
class Request:
    method: str
    url: str
    headers: dict[str, str]
    body: bytes
    timeout: float | None


class Response:
    """Stream the body with `for` or `async for`, or read it whole with `body`, `text` or `json()`."""

    def __init__(
        self, body: bytes | Iterable[bytes] = b"", status: int = 200, headers: Iterable[tuple[str, str]] = ()
    ) -> None:
        self.status = status
        #: In the order received, with names in lower case.
        self.header_list = list(headers)
        self._chunks = iter([body] if isinstance(body, bytes) else body)

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @cached_property
    def headers(self) -> dict[str, str]:
        """By lower-case name; the values of a repeated header are joined by commas."""
        headers: dict[str, str] = {}
        for name, value in self.header_list:
            headers[name] = f"{headers[name]}, {value}" if name in headers else value
        return headers

    def __iter__(self) -> Iterator[bytes]:
        return self._chunks

    async def __aiter__(self) -> AsyncIterator[bytes]:
        if isinstance(self._chunks, AsyncIterable):
            async for chunk in self._chunks:
                yield chunk
        else:
            for chunk in self._chunks:
                yield chunk

    async def read_async(self) -> bytes:
        """Reads the whole body while other tasks run. `body`, `text` and `json()` then do not wait."""
        if "body" not in vars(self):
            vars(self)["body"] = b"".join([chunk async for chunk in self])
        return self.body

    def close(self) -> None:
        """Abandons the rest of the body."""
        if close := getattr(self._chunks, "close", None):
            close()
        self._chunks = iter(())

    @cached_property
    def body(self) -> bytes:
        return b"".join(self)

    @property
    def text(self) -> str:
        """The body as UTF-8, with U+FFFD for what is not."""
        return self.body.decode(errors="replace").removeprefix("\ufeff")

    def json(self) -> Json:
        return _json.loads(self.text)
