"""Under `warren test`: runs a turn in the built plugin, and answers the host's calls from a `TestHost`."""

import json
import re
import socket
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import cast

from . import _test_codec as codec
from . import http
from ._content import Json, Message, to_json
from ._host import HostError
from ._outcome import Outcome
from ._test_imports import MockImports
from ._test_state import BUILT_PLUGIN, HostState, SandboxError

# pytest omits this module's frames from its reports.
__tracebackhide__ = True


def run_turn(socket_path: str, host: HostState, message: Message | None) -> Outcome | None:
    """Runs the handler for `message`, or with None the cancel handler, which has no outcome.

    An exception in a mock, other than `HostError`, aborts the turn and reaches the test.
    """
    turn = _Turn(host)
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as lines:

        def write_message(value: object) -> None:
            connection.sendall(json.dumps(value, default=codec.encode_value).encode() + b"\n")

        connection.connect(socket_path)
        write_message(turn.create_request(message))
        for call in map(json.loads, lines):
            if call["method"] == "finish":
                return _decode_result(*call["params"])
            try:
                result = {"Ok": turn.dispatch_call(call["method"], call["params"])}
            except HostError as error:
                result = {"Err": {"code": error.code, "message": error.message}}
            if call["id"] is not None:
                write_message({"id": call["id"], "result": result})
    raise SandboxError("the host closed the connection during the turn")


def _decode_result(result: Json) -> Outcome | None:
    if "Err" in result:
        raise _create_error(result["Err"])
    return codec.decode_outcome(result["Ok"]) if result["Ok"] else None


def _create_error(description: str) -> SandboxError:
    """Also derives from the class of the guest's exception, if it is loaded here, so that `pytest.raises` matches."""
    names = re.findall(r'(?m)^  File ".*\n(?: .*\n)*([\w.]+)(?::|$)', description)
    module_name, _, class_name = (names or [""])[-1].rpartition(".")
    guest_class = getattr(sys.modules.get(module_name or "builtins"), class_name, None)
    # Some classes cannot be derived from, or need other arguments.
    with suppress(TypeError):
        if isinstance(guest_class, type) and issubclass(guest_class, Exception):
            return cast(SandboxError, type(class_name, (SandboxError, guest_class), {})(description))
    return SandboxError(description)


def _read_chunks(response: http.Response) -> Iterator[bytes]:
    """Caches the body as a native handler's `response.body` does, so that a mock can return one response twice."""
    if "body" in vars(response):
        yield response.body
        return
    chunks = []
    for chunk in response:
        chunks.append(chunk)
        yield chunk
    response.body = b"".join(chunks)


class _Turn:
    def __init__(self, host: HostState) -> None:
        self._host = host
        self._imports = MockImports(host)
        self._response_bodies: list[Iterator[bytes]] = []

    def create_request(self, message: Message | None) -> dict[str, object]:
        host = self._host
        return {
            "message": message,
            "manifest": None if host.agent is BUILT_PLUGIN else host.agent.manifest(),
            "skill": host.skill,
            "caller": host.caller,
            "scopes": host.scopes,
            "request_metadata": to_json(host.request_metadata),
            "accepted_output_modes": host.accepted_output_modes,
            "active_extensions": host.active_extensions,
            "restarts": host.restarts,
            "saved": host.saved,
            "settings": self._imports.settings_json(),
            "models": self._imports.granted_models(),
            "peers": host.granted_agents,
            "has_peer_mock": host.on_send is not None,
        }

    def dispatch_call(self, method: str, params: list[Json]) -> object:
        imports = self._imports
        call: list[Json] = [method, *params]
        match call:
            case "log.write", level, text:
                imports.log(level.lower(), text)
            case "task.working", reply:
                imports.working(codec.decode_reply(reply))
            case "task.emit", artifact, append, last:
                imports.emit(codec.decode_artifact(artifact), append, last, None)
            case "task.checkpoint", saved:
                imports.checkpoint(bytes(saved))
            case "task.history", limit:
                return imports.history(limit)
            case ("task.artifacts",):
                return imports.artifacts()
            case "task.receive", wait_ms:
                return imports.receive(wait_ms / 1000)
            case "state.get", scope, key:
                return imports.state_get(scope.lower(), key)
            case "state.set", scope, key, value:
                imports.state_set(scope.lower(), key, codec.decode_bytes(value))
            case "state.swap", scope, key, expected, value:
                return imports.state_swap(scope.lower(), key, codec.decode_bytes(expected), codec.decode_bytes(value))
            case "state.keys", scope, prefix, after:
                return imports.state_keys(scope.lower(), prefix, after)
            case "http.send", request:
                response = imports.http_send(codec.decode_http_request(request))
                body_id = len(self._response_bodies)
                self._response_bodies.append(_read_chunks(response))
                return {"status": response.status, "headers": response.header_list, "body_id": body_id}
            case "http.read", body_id:
                return next(self._response_bodies[body_id], None)
            case "models.start", model, request:
                chat = imports.chat(codec.decode_chat_request(model, request))
                return {"chunks": list(chat), "completion": chat.finish()}
            case ("tools.granted",):
                return imports.granted_tools()
            case "tools.call", server, name, arguments:
                return imports.call_tool(server, name, json.loads(arguments))
            case "agents.send", address, request:
                return imports.delegate(codec.decode_peer_request(address, request)).wait()
            case "agents.cancel", address, task_id:
                imports.cancel_task(address, task_id)
            case _:
                raise SandboxError(f"this SDK does not know the call {method}; use the one in .warren/sdk")
        return None
