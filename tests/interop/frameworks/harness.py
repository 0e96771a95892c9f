"""Runs a framework's A2A client for tests/scenarios/interop/frameworks.rs.

The arguments are the framework, a prompt and endpoint URLs. The last line of output is a JSON list with one object per
endpoint, which maps each way of calling the client to the text that it returned.
"""

import asyncio
import importlib
import json
import sys
from collections.abc import Awaitable, Callable
from typing import Any

_remote_hosts: list[str] = []


def _refuse_remote_hosts(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in ("127.0.0.1", b"127.0.0.1"):
        _remote_hosts.append(str(host))
        raise PermissionError(f"{event} for {host!r}: only 127.0.0.1 is allowed")


def run_client(module_name: str) -> None:
    # Installed before the framework is imported, because some fetch data at import time.
    sys.addaudithook(_refuse_remote_hosts)
    collect_texts: Callable[[str, str], Awaitable[dict[str, str]]] = importlib.import_module(module_name).collect_texts
    prompt, *urls = sys.argv[2:]

    async def call_endpoints() -> list[dict[str, str]]:
        return [await collect_texts(url, prompt) for url in urls]

    results = asyncio.run(call_endpoints())
    if _remote_hosts:
        sys.exit(f"the framework tried to reach {_remote_hosts}")
    print(json.dumps(results))


if __name__ == "__main__":
    run_client(f"{sys.argv[1].replace('-', '_')}_client")
