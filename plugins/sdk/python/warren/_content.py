"""Parts, messages and artifacts."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

Json: TypeAlias = Any

# One encoder, made before the snapshot. NaN is rejected here, where the traceback shows who passed it.
to_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode


@dataclass(slots=True)
class Part:
    """One of `text`, `raw` (a file's bytes), `url` (a file by reference) or `data` (any JSON value)."""

    text: str | None = None
    raw: bytes | None = None
    url: str | None = None
    data: Json = None
    media_type: str | None = None
    filename: str | None = None
    metadata: dict[str, Json] | None = None

    @property
    def kind(self) -> Literal["text", "raw", "url", "data"]:
        if self.text is not None:
            return "text"
        if self.raw is not None:
            return "raw"
        return "data" if self.url is None else "url"


#: A string is a text part, bytes are a file, a dict is a data part, and a list is several parts.
Content: TypeAlias = str | bytes | dict[str, Json] | Part | Sequence[str | bytes | dict[str, Json] | Part]


def to_parts(content: Content) -> list[Part]:
    if isinstance(content, list | tuple):
        return [_to_part(item) for item in content]
    return [_to_part(content)]


def _to_part(item: object) -> Part:
    if isinstance(item, str):
        return Part(item)
    if isinstance(item, Part):
        return item
    if isinstance(item, dict):
        return Part(data=item)
    if isinstance(item, bytes | bytearray):
        return Part(raw=bytes(item))
    raise TypeError(f"content must be str, bytes, dict, Part or a list of those, not {type(item).__name__}")


@dataclass(slots=True)
class Parts:
    parts: list[Part]

    @property
    def text(self) -> str:
        """The text parts, joined by line breaks."""
        return "\n".join([part.text for part in self.parts if part.text is not None])

    @property
    def data(self) -> Json:
        """The value of the first data part, or None."""
        return next((part.data for part in self.parts if part.kind == "data"), None)

    @property
    def files(self) -> list[Part]:
        """The parts that have `raw` or `url`."""
        return [part for part in self.parts if part.kind in ("raw", "url")]


@dataclass(slots=True)
class Message(Parts):
    """A message of the conversation. The host sets the id and role of those that an agent sends."""

    metadata: dict[str, Json] | None = None
    extensions: list[str] = field(default_factory=list)
    id: str = ""
    role: Literal["user", "agent"] = "user"
    reference_task_ids: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Artifact(Parts):
    """A result of a task, or one chunk of it."""

    id: str = ""
    name: str | None = None
    description: str | None = None
    metadata: dict[str, Json] | None = None
    extensions: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        """The text parts, concatenated without a separator."""
        return "".join([part.text for part in self.parts if part.text is not None])


def to_message(content: Content | Message) -> Message:
    return content if isinstance(content, Message) else Message(to_parts(content))
