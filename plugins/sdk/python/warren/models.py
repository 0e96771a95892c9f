"""Chat with the language models that the operator granted."""

from collections.abc import Sequence

from . import _host, tools
from ._content import Json
from ._types.models import Answer, Chat, ChatMessage, Request, Tool, ToolCall, ToolResult

__all__ = [
    "Answer",
    "Chat",
    "ChatMessage",
    "Request",
    "Tool",
    "ToolCall",
    "ToolResult",
    "chat",
    "chat_async",
    "granted",
]


def granted() -> list[str]:
    return _host.current.granted_models()


def chat(
    messages: ChatMessage | Sequence[ChatMessage],
    *,
    model: str = "default",
    system: str | None = None,
    tools: Sequence[Tool | tools.Tool] = (),
    output_schema: Json = None,
    **options: Json,
) -> Chat:
    """Asks a model. Other keywords, such as `temperature` and `max_tokens`, are passed on to it."""
    return _host.current.chat(Request(model, system, _list_messages(messages), list(tools), output_schema, options))


async def chat_async(
    messages: ChatMessage | Sequence[ChatMessage],
    *,
    model: str = "default",
    system: str | None = None,
    tools: Sequence[Tool | tools.Tool] = (),
    output_schema: Json = None,
    **options: Json,
) -> Chat:
    """As `chat`, without waiting for the model. If it refuses the request, reading the answer raises."""
    request = Request(model, system, _list_messages(messages), list(tools), output_schema, options)
    return await _host.current.chat_async(request)


def _list_messages(messages: ChatMessage | Sequence[ChatMessage]) -> list[ChatMessage]:
    return [messages] if isinstance(messages, ChatMessage) else list(messages)
