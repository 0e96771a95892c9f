"""The tools of the MCP servers that the operator granted."""

from collections.abc import Mapping

from . import _host
from ._content import Json
from ._types.tools import Output, Tool

__all__ = ["Output", "Tool", "call", "call_async", "granted"]


def granted() -> list[Tool]:
    return _host.current.granted_tools()


def call(server: str, name: str, arguments: Mapping[str, Json] | None = None) -> Output:
    return _host.current.call_tool(server, name, dict(arguments or {}))


async def call_async(server: str, name: str, arguments: Mapping[str, Json] | None = None) -> Output:
    """As `call`, while other tasks run."""
    return await _host.current.call_tool_async(server, name, dict(arguments or {}))
