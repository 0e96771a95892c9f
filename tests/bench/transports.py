"""Makes the same A2A calls over HTTP/1.1, HTTP/2 and gRPC, including calls that misbehave."""

import asyncio
import json
import struct
from typing import Any, NamedTuple

from http2 import MAX_KEPT_BYTES, Http2Connection, encode_varint

PROTOCOLS = ("HTTP/1.1", "HTTP/2", "gRPC")


class Call(NamedTuple):
    tenant: str
    agent: str
    method: str
    params: dict[str, Any]


def encode_field(number: int, value: bytes | str) -> bytes:
    payload = value.encode() if isinstance(value, str) else value
    return encode_varint(number << 3 | 2) + encode_varint(len(payload)) + payload


def encode_struct_value(members: dict[str, str]) -> bytes:
    """Encodes a `google.protobuf.Value` that holds an object of strings."""
    entries = (encode_field(1, name) + encode_field(2, encode_field(3, text)) for name, text in members.items())
    return encode_field(5, b"".join(encode_field(1, entry) for entry in entries))


def encode_protobuf(call: Call) -> bytes:
    """Supports only the parameters that the benchmark uses."""
    role_user, include_artifacts = b"\x20\x01", b"\x40\x01"
    encoded = encode_field(1, f"{call.tenant}/{call.agent}")
    if call.method == "ListTasks":
        return encoded + include_artifacts
    if "id" in call.params:
        return encoded + encode_field(2, call.params["id"])
    message = encode_field(1, call.params["message"]["messageId"]) + role_user
    for part in call.params["message"]["parts"]:
        content = (
            encode_field(1, part["text"]) if "text" in part else encode_field(4, encode_struct_value(part["data"]))
        )
        message += encode_field(5, content)
    return encoded + encode_field(2, message)


class EncodedCall(NamedTuple):
    path: str
    headers: dict[str, str]
    body: bytes


def encode_call(protocol: str, call: Call) -> EncodedCall:
    if protocol == "gRPC":
        message = encode_protobuf(call)
        headers = {"a2a-version": "1.0", "content-type": "application/grpc", "te": "trailers"}
        return EncodedCall(
            f"/lf.a2a.v1.A2AService/{call.method}", headers, struct.pack(">BI", 0, len(message)) + message
        )
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": call.method, "params": call.params}).encode()
    headers = {"a2a-version": "1.0", "content-type": "application/json", "content-length": str(len(body))}
    return EncodedCall(f"/tenants/{call.tenant}/agents/{call.agent}", headers, body)


class Http1Client:
    """`call_method` reuses one connection, and `start_call` opens one for each call."""

    def __init__(self, port: int) -> None:
        self._port = port
        self._connection: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None
        self._held_writers: list[asyncio.StreamWriter] = []

    @staticmethod
    async def _write_request(writer: asyncio.StreamWriter, call: EncodedCall, byte_count: int) -> None:
        fields = "".join(f"{name}: {value}\r\n" for name, value in call.headers.items())
        writer.write(f"POST {call.path} HTTP/1.1\r\nhost: localhost\r\n{fields}\r\n".encode())
        for start in range(0, byte_count, MAX_KEPT_BYTES):
            writer.write(call.body[start : min(start + MAX_KEPT_BYTES, byte_count)])
            await writer.drain()

    async def call_method(self, call: EncodedCall) -> bytes:
        """Returns the start of the response body."""
        connection, self._connection = self._connection, None
        reader, writer = connection = connection or await asyncio.open_connection("127.0.0.1", self._port)
        await self._write_request(writer, call, len(call.body))
        head = await reader.readuntil(b"\r\n\r\n")
        unread_count = int(head.partition(b"content-length: ")[2].split()[0])
        body = await reader.readexactly(min(unread_count, MAX_KEPT_BYTES))
        unread_count -= len(body)
        while unread_count:
            unread_count -= len(await reader.readexactly(min(unread_count, MAX_KEPT_BYTES)))
        self._connection = connection
        return body

    async def start_call(self, call: EncodedCall, byte_count: int) -> None:
        """Sends `byte_count` bytes of the body, and keeps the connection open without reading the response."""
        _, writer = await asyncio.open_connection("127.0.0.1", self._port)
        self._held_writers.append(writer)
        await self._write_request(writer, call, byte_count)


class Http2Client:
    # Below the host's limit of 256.
    STREAMS_PER_CONNECTION = 200

    def __init__(self, port: int) -> None:
        self._port = port
        self._connection: Http2Connection | None = None
        self._held_connections: list[asyncio.Task[Http2Connection]] = []
        self._held_stream_count = 0

    async def _open_connection(self, reads_responses: bool) -> Http2Connection:
        return Http2Connection(*await asyncio.open_connection("127.0.0.1", self._port), reads_responses)

    @staticmethod
    def _build_headers(call: EncodedCall) -> dict[str, str]:
        return {":method": "POST", ":scheme": "http", ":authority": "localhost", ":path": call.path, **call.headers}

    async def call_method(self, call: EncodedCall) -> bytes:
        connection, self._connection = self._connection, None
        connection = connection or await self._open_connection(reads_responses=True)
        stream = await connection.send_request(self._build_headers(call), call.body)
        await stream.has_ended.wait()
        self._connection = connection
        return bytes(stream.body)

    async def start_call(self, call: EncodedCall, byte_count: int) -> None:
        if self._held_stream_count % self.STREAMS_PER_CONNECTION == 0:
            self._held_connections.append(asyncio.create_task(self._open_connection(reads_responses=False)))
        self._held_stream_count += 1
        connection = await self._held_connections[-1]
        body = memoryview(call.body)[:byte_count]
        await connection.send_request(self._build_headers(call), body, is_complete=byte_count == len(call.body))


def create_client(protocol: str, port: int) -> Http1Client | Http2Client:
    return Http1Client(port) if protocol == "HTTP/1.1" else Http2Client(port)
