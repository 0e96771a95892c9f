"""A minimal HTTP/2 client that, unlike a library, can leave a request unfinished or a response unread."""

import asyncio
import struct
from dataclasses import dataclass, field

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
DATA, HEADERS, RST_STREAM, SETTINGS, PING, WINDOW_UPDATE = 0, 1, 3, 4, 6, 8
END_STREAM, ACK, END_HEADERS = 1, 1, 4
SETTINGS_INITIAL_WINDOW_SIZE = 4
DEFAULT_WINDOW_BYTES = 65_535
MAX_WINDOW_BYTES = 2**31 - 1
MAX_FRAME_BYTES = 16_384
# How much of a response is kept for validation.
MAX_KEPT_BYTES = 65_536


def encode_varint(number: int) -> bytes:
    encoded = bytearray()
    while number > 127:
        encoded.append(number & 127 | 128)
        number >>= 7
    return bytes([*encoded, number])


def encode_hpack_string(text: str) -> bytes:
    encoded = text.encode()
    return (bytes([len(encoded)]) if len(encoded) < 127 else b"\x7f" + encode_varint(len(encoded) - 127)) + encoded


@dataclass
class Stream:
    send_window: int
    body: bytearray = field(default_factory=bytearray)
    has_headers: asyncio.Event = field(default_factory=asyncio.Event)
    has_ended: asyncio.Event = field(default_factory=asyncio.Event)


class Http2Connection:
    """With `reads_responses` unset, it never extends the receive window, which stalls every large response."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, reads_responses: bool) -> None:
        self._reader = reader
        self._writer = writer
        self._reads_responses = reads_responses
        self._streams: dict[int, Stream] = {}
        self._next_stream_id = 1
        self._send_window = DEFAULT_WINDOW_BYTES
        self._initial_stream_window = DEFAULT_WINDOW_BYTES
        self._state_changed = asyncio.Event()
        writer.write(PREFACE)
        stream_window = MAX_WINDOW_BYTES if reads_responses else DEFAULT_WINDOW_BYTES
        self._write_frame(SETTINGS, 0, 0, struct.pack(">HI", SETTINGS_INITIAL_WINDOW_SIZE, stream_window))
        self._write_frame(WINDOW_UPDATE, 0, 0, struct.pack(">I", MAX_WINDOW_BYTES - DEFAULT_WINDOW_BYTES))
        self._read_task = asyncio.create_task(self._read_frames())

    def is_closed(self) -> bool:
        return self._read_task.done()

    async def send_request(self, headers: dict[str, str], body: bytes | memoryview, is_complete: bool = True) -> Stream:
        if self.is_closed():
            raise ConnectionResetError("the HTTP/2 connection is closed")
        stream_id = self._next_stream_id
        self._next_stream_id += 2
        stream = self._streams[stream_id] = Stream(self._initial_stream_window)
        fields = (b"\0" + encode_hpack_string(name) + encode_hpack_string(value) for name, value in headers.items())
        self._write_frame(HEADERS, END_HEADERS, stream_id, b"".join(fields))
        unsent = memoryview(body)
        while unsent and not stream.has_ended.is_set():
            byte_count = min(len(unsent), MAX_FRAME_BYTES, self._send_window, stream.send_window)
            if byte_count <= 0:
                self._state_changed.clear()
                await self._state_changed.wait()
                continue
            self._send_window -= byte_count
            stream.send_window -= byte_count
            chunk, unsent = unsent[:byte_count], unsent[byte_count:]
            self._write_frame(DATA, END_STREAM if is_complete and not unsent else 0, stream_id, bytes(chunk))
        if unsent and not self.is_closed():
            self._write_frame(RST_STREAM, 0, stream_id, bytes(4))
        return stream

    def _write_frame(self, kind: int, flags: int, stream_id: int, payload: bytes) -> None:
        self._writer.write(len(payload).to_bytes(3) + struct.pack(">BBI", kind, flags, stream_id) + payload)

    async def _read_frames(self) -> None:
        try:
            while True:
                header = await self._reader.readexactly(9)
                payload = await self._reader.readexactly(int.from_bytes(header[:3]))
                self._handle_frame(header[3], header[4], int.from_bytes(header[5:]), payload)
        except (OSError, asyncio.IncompleteReadError):
            for stream_id in list(self._streams):
                self._end_stream(stream_id)

    def _handle_frame(self, kind: int, flags: int, stream_id: int, payload: bytes) -> None:
        stream = self._streams.get(stream_id)
        if kind == SETTINGS and not flags & ACK:
            window = dict(struct.iter_unpack(">HI", payload)).get(SETTINGS_INITIAL_WINDOW_SIZE, DEFAULT_WINDOW_BYTES)
            for open_stream in self._streams.values():
                open_stream.send_window += window - self._initial_stream_window
            self._initial_stream_window = window
            self._write_frame(SETTINGS, ACK, 0, b"")
            self._state_changed.set()
        elif kind == PING and not flags & ACK:
            self._write_frame(PING, ACK, 0, payload)
        elif kind == WINDOW_UPDATE:
            if stream_id == 0:
                self._send_window += int.from_bytes(payload)
            elif stream:
                stream.send_window += int.from_bytes(payload)
            self._state_changed.set()
        elif kind == DATA and payload and self._reads_responses:
            self._write_frame(WINDOW_UPDATE, 0, 0, struct.pack(">I", len(payload)))
        if not stream:
            return
        if kind == HEADERS:
            stream.has_headers.set()
        elif kind == DATA and len(stream.body) < MAX_KEPT_BYTES:
            stream.body += payload
        if kind == RST_STREAM or (kind in (DATA, HEADERS) and flags & END_STREAM):
            self._end_stream(stream_id)

    def _end_stream(self, stream_id: int) -> None:
        stream = self._streams.pop(stream_id)
        stream.has_headers.set()
        stream.has_ended.set()
        self._state_changed.set()
