"""An HTTP server on the latest Python SDK, which implements revision 2026-07-28."""

import socket
from typing import Annotated

import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from pydantic import Field

server = MCPServer("sessionless")


@server.tool()
def get_headers(
    region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})], context: Context
) -> dict[str, str]:
    return dict(context.headers or {})


@server.tool()
def add_tool() -> None:
    server.add_tool(get_headers, name="get_headers_again")


@server.tool()
def get_weather() -> dict[str, str]:
    return {"sky": "overcast"}


@server.tool()
def describe_weather() -> str:
    return "overcast"


@server.tool()
def list_weather() -> list[str]:
    return ["overcast", "windy"]


listener = socket.create_server(("127.0.0.1", 0))
print("port", listener.getsockname()[1], flush=True)
uvicorn.Server(uvicorn.Config(server.streamable_http_app())).run([listener])
