"""The data types of `warren.models`."""

import json
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, field
from typing import Protocol, TypeAlias

from .._content import Json, Message
from . import tools


@dataclass
class Tool:
    """A function that the model may ask to have called. A `tools.Tool` is accepted too."""

    name: str
    description: str
    input_schema: Json


@dataclass
class ToolCall:
    id: str
    name: str
    #: As the model wrote them: meant to be a JSON object, but unchecked.
    arguments: str


@dataclass
class ToolResult:
    call_id: str
    text: str


@dataclass
class Answer:
    """The model's response. Append it to the messages to continue the conversation."""

    text: str
    tool_calls: list[ToolCall] = field(default_factory=list)
    #: As the model gave it, such as `stop`, `length` or `tool_calls`.
    finish_reason: str = "stop"
    input_tokens: int = 0
    output_tokens: int = 0

    def json(self) -> Json:
        return json.loads(self.text)


#: A string is the user's. A `Message` counts as its role says, so `task.history()` can be passed as it is.
ChatMessage: TypeAlias = str | Message | Answer | ToolResult


@dataclass
class Request:
    model: str
    system: str | None
    messages: list[ChatMessage]
    tools: list[Tool | tools.Tool]
    output_schema: Json
    options: dict[str, Json]


class Chat(Protocol):
    """An answer in progress."""

    def __iter__(self) -> Iterator[str]:
        """Yields the text as it comes."""

    def finish(self) -> Answer:
        """Waits for the end and returns the whole answer."""

    def __aiter__(self) -> AsyncIterator[str]:
        """Yields the text as it comes, while other tasks run."""

    async def finish_async(self) -> Answer:
        """As `finish`, while other tasks run."""

    def close(self) -> None:
        """Aborts the request."""
