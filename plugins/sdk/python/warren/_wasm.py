"""Implements the SDK's calls on the imports that componentize-py generates. Importable only in a build."""

import json
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from typing import Any, ParamSpec, TypeVar, cast

from componentize_py_types import Err
from wit_world.exports.warren.agent_v1 import agent as wit_agent
from wit_world.imports.warren.agent_v1 import agents as wit_agents
from wit_world.imports.warren.agent_v1 import http as wit_http
from wit_world.imports.warren.agent_v1 import log as wit_log
from wit_world.imports.warren.agent_v1 import models as wit_models
from wit_world.imports.warren.agent_v1 import settings as wit_settings
from wit_world.imports.warren.agent_v1 import state as wit_state
from wit_world.imports.warren.agent_v1 import task as wit_task
from wit_world.imports.warren.agent_v1 import tools as wit_tools
from wit_world.imports.warren.agent_v1 import types as wit

from . import agents, http, log, models, state, tools
from ._content import Artifact, Json, Message, Part, to_json, to_parts
from ._host import HostError, TaskGetters
from ._outcome import Outcome

_P = ParamSpec("_P")
_T = TypeVar("_T")

_OUTCOMES: dict[str, Callable[[Any], wit_agent.Outcome]] = {
    "completed": wit_agent.Outcome_Completed,
    "input-required": wit_agent.Outcome_InputRequired,
    "auth-required": wit_agent.Outcome_AuthRequired,
    "rejected": wit_agent.Outcome_Rejected,
    "failed": wit_agent.Outcome_Failed,
    "reply": wit_agent.Outcome_Reply,
}
_SCOPES = {"agent": wit_state.Scope.AGENT, "context": wit_state.Scope.CONTEXT}
_USER = wit.Role.USER


def _call_import(function: Callable[_P, _T], *arguments: _P.args, **keywords: _P.kwargs) -> _T:
    try:
        return function(*arguments, **keywords)
    except Err as error:
        raise HostError(error.value.code, error.value.message) from None


# The generated code traps on a value of the wrong type, with no traceback. These raise where the author can see it.
def _check_text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(f"expected str, not {type(value).__name__}")
    if not value.isascii():
        value.encode()
    return value


def _check_optional_text(value: str | None) -> str | None:
    return None if value is None else _check_text(value)


def _copy_bytes(value: bytes | None) -> bytes | None:
    return None if value is None else bytes(memoryview(value))


def _clamp_u32(value: float) -> int:
    return int(max(0, min(0xFFFF_FFFF, value)))


def _dump_json(value: Json) -> str | None:
    return None if value is None else _check_text(to_json(value))


def _load_json(text: str | None) -> Json:
    return None if text is None else json.loads(text)


def _lift_part(part: wit.Part) -> Part:
    lifted = Part(None, None, None, None, part.media_type, part.filename, _load_json(part.metadata))
    content = part.content
    if type(content) is wit.Content_Text:
        lifted.text = content.value
    elif type(content) is wit.Content_Bytes:
        lifted.raw = content.value
    elif type(content) is wit.Content_Url:
        lifted.url = content.value
    else:
        lifted.data = json.loads(content.value)
    return lifted


def _lower_part(part: Part) -> wit.Part:
    content: wit.Content
    if part.text is not None:
        content = wit.Content_Text(_check_text(part.text))
    elif part.raw is not None:
        content = wit.Content_Bytes(_copy_bytes(part.raw) or b"")
    elif part.url is not None:
        content = wit.Content_Url(_check_text(part.url))
    else:
        content = wit.Content_Data(_dump_json(part.data) or "null")
    return wit.Part(
        content, _check_optional_text(part.media_type), _check_optional_text(part.filename), _dump_json(part.metadata)
    )


def lift_message(message: wit.Message) -> Message:
    return Message(
        [_lift_part(part) for part in message.parts],
        _load_json(message.metadata),
        message.extensions,
        message.id,
        "user" if message.role is _USER else "agent",
        message.reference_task_ids,
    )


def _lower_message(message: Message) -> wit.Reply:
    parts = [_lower_part(part) for part in to_parts(message.parts)]
    return wit.Reply(parts, _dump_json(message.metadata), [_check_text(uri) for uri in message.extensions])


def lower_outcome(outcome: Outcome) -> wit_agent.Outcome:
    return _OUTCOMES[outcome.state](outcome.message and _lower_message(outcome.message))


def _lift_artifact(artifact: wit.Artifact) -> Artifact:
    parts = [_lift_part(part) for part in artifact.parts]
    return Artifact(
        parts, artifact.id, artifact.name, artifact.description, _load_json(artifact.metadata), artifact.extensions
    )


def lower_artifact(artifact: Artifact) -> wit.Artifact:
    return wit.Artifact(
        _check_text(artifact.id),
        _check_optional_text(artifact.name),
        _check_optional_text(artifact.description),
        [_lower_part(part) for part in artifact.parts],
        _dump_json(artifact.metadata),
        [_check_text(uri) for uri in artifact.extensions],
    )


def _lower_chat_message(message: models.ChatMessage) -> wit_models.ChatMessage:
    if isinstance(message, Message) and message.role == "agent":
        message = models.Answer(message.text)
    if isinstance(message, models.Answer):
        calls = [
            wit_models.ToolCall(_check_text(call.id), _check_text(call.name), _check_text(call.arguments))
            for call in message.tool_calls
        ]
        return wit_models.ChatMessage_Assistant(wit_models.Answer(_check_text(message.text), calls))
    if isinstance(message, models.ToolResult):
        return wit_models.ChatMessage_Tool(
            wit_models.ToolResult(_check_text(message.call_id), _check_text(message.text))
        )
    parts = message.parts if isinstance(message, Message) else [Part(_check_text(message))]
    return wit_models.ChatMessage_User([_lower_part(part) for part in parts])


def _lift_status(status: wit_agents.Status) -> agents.Status:
    name = cast(agents.TaskState, status.state.name.lower().replace("_", "-"))
    return agents.Status(name, lift_message(status.message) if status.message else None)


async def _read_when_ready(resource: Any, read: Callable[[], _T | None]) -> AsyncIterator[_T]:
    """Yields the results of `read` until it returns None. Other tasks run whenever it would wait."""
    from ._sandbox.loop import wait_until_ready

    with resource.subscribe() as pollable:
        while True:
            await wait_until_ready(pollable)
            if (item := read()) is None:
                return
            yield item


async def _run_operation(begin: Callable[_P, Any], *arguments: _P.args, **keywords: _P.kwargs) -> Any:
    """Starts a call that has a pending resource, and returns its result. Cancellation aborts the call."""
    from ._sandbox.loop import begin_operation, wait_until_ready

    with await begin_operation(lambda: _call_import(begin, *arguments, **keywords)) as pending:
        with pending.subscribe() as pollable:
            await wait_until_ready(pollable)
        return _call_import(pending.wait)


class _Body:
    """Drops its handle at the end of the body, since handles count toward `limits.resources`."""

    def __init__(self, response: wit_http.Response) -> None:
        self._response: wit_http.Response | None = response

    def _read_chunk(self) -> bytes | None:
        chunk = _call_import(self._response.read) if self._response else None
        if chunk is None:
            self.close()
        return chunk

    def __iter__(self) -> Iterator[bytes]:
        return self

    def __next__(self) -> bytes:
        if (chunk := self._read_chunk()) is None:
            raise StopIteration
        return chunk

    async def __aiter__(self) -> AsyncIterator[bytes]:
        if self._response:
            async for chunk in _read_when_ready(self._response, self._read_chunk):
                yield chunk

    def close(self) -> None:
        if self._response:
            self._response.__exit__(None, None, None)
        self._response = None


def _lower_http_request(request: http.Request) -> wit_http.Request:
    headers = [(_check_text(name), _check_text(value)) for name, value in request.headers.items()]
    timeout = None if request.timeout is None else _clamp_u32(request.timeout * 1000)
    return wit_http.Request(
        request.method, _check_text(request.url), headers, _copy_bytes(request.body) or b"", timeout
    )


def _lift_http_response(response: wit_http.Response) -> http.Response:
    return http.Response(_Body(response), response.status(), response.headers())


def _lower_chat_request(request: models.Request) -> wit_models.ChatRequest:
    messages = [_lower_chat_message(message) for message in request.messages]
    if request.system is not None:
        messages.insert(0, wit_models.ChatMessage_System(_check_text(request.system)))
    tool_definitions = [
        wit_models.Tool(_check_text(tool.name), _check_text(tool.description), to_json(tool.input_schema))
        for tool in request.tools
    ]
    return wit_models.ChatRequest(
        messages, tool_definitions, _dump_json(request.output_schema), _dump_json(request.options or None)
    )


def _lift_tool_output(output: wit_tools.Output) -> tools.Output:
    return tools.Output([_lift_part(part) for part in output.parts], output.is_error)


class _Chat:
    def __init__(self, chat: wit_models.Chat) -> None:
        self._chat = chat

    def __iter__(self) -> Iterator[str]:
        while (delta := _call_import(self._chat.next)) is not None:
            yield delta

    def finish(self) -> models.Answer:
        completion = _call_import(self._chat.finish)
        calls = [models.ToolCall(call.id, call.name, call.arguments) for call in completion.answer.tool_calls]
        return models.Answer(
            completion.answer.text, calls, completion.finish_reason, completion.input_tokens, completion.output_tokens
        )

    def __aiter__(self) -> AsyncIterator[str]:
        return _read_when_ready(self._chat, lambda: _call_import(self._chat.next))

    async def finish_async(self) -> models.Answer:
        async for _ in self:
            pass
        return self.finish()

    def close(self) -> None:
        del self._chat


class _Call:
    def __init__(self, call: wit_agents.Call) -> None:
        self.call = call

    def __iter__(self) -> Iterator[agents.Status | agents.Chunk]:
        return iter(self.next, None)

    def next(self) -> agents.Status | agents.Chunk | None:
        update = _call_import(self.call.next)
        if isinstance(update, wit_agents.Update_Artifact):
            return agents.Chunk(_lift_artifact(update.value.artifact), update.value.append, update.value.last_chunk)
        return _lift_status(update.value) if update else None

    def wait(self) -> agents.Report:
        report = _call_import(self.call.wait)
        status, artifacts = _lift_status(report.status), [_lift_artifact(artifact) for artifact in report.artifacts]
        return agents.Report(status.state, status.message, artifacts, report.task_id, report.context_id)

    def __aiter__(self) -> AsyncIterator[agents.Status | agents.Chunk]:
        return _read_when_ready(self.call, self.next)

    async def wait_async(self) -> agents.Report:
        async for _ in self:
            pass
        return self.wait()

    def cancel(self) -> None:
        _call_import(self.call.cancel)


class WasmHost:
    task: TaskGetters = wit_task

    def history(self, limit: int | None) -> list[Message]:
        return [
            lift_message(message)
            for message in _call_import(wit_task.history, None if limit is None else _clamp_u32(limit))
        ]

    def artifacts(self) -> list[Artifact]:
        return [_lift_artifact(artifact) for artifact in _call_import(wit_task.artifacts)]

    def receive(self, wait: float) -> Message | None:
        message = _call_import(wit_task.receive, _clamp_u32(min(wait * 1000, 2**32)))
        return lift_message(message) if message else None

    def working(self, progress: Message | None) -> None:
        _call_import(wit_task.working, _lower_message(progress) if progress else None)

    def emit(self, artifact: Artifact, append: bool, last: bool, checkpoint: bytes | None) -> str:
        return _call_import(wit_task.emit, lower_artifact(artifact), bool(append), bool(last), checkpoint)

    def checkpoint(self, saved: bytes) -> None:
        _call_import(wit_task.checkpoint, saved)

    def flush(self) -> None:
        _call_import(wit_task.flush)

    def log(self, level: log.Level, message: str) -> None:
        wit_log.write(wit_log.Level[level.upper()], message.encode(errors="replace").decode())

    def settings_json(self) -> str:
        return wit_settings.all()

    def state_get(self, scope: state.Scope, key: str) -> bytes | None:
        return _call_import(wit_state.get, _SCOPES[scope], _check_text(key))

    def state_set(self, scope: state.Scope, key: str, value: bytes | None) -> None:
        _call_import(wit_state.set, _SCOPES[scope], _check_text(key), _copy_bytes(value))

    def state_swap(self, scope: state.Scope, key: str, expected: bytes | None, value: bytes | None) -> bool:
        return _call_import(
            wit_state.compare_and_swap, _SCOPES[scope], _check_text(key), _copy_bytes(expected), _copy_bytes(value)
        )

    def state_keys(self, scope: state.Scope, prefix: str, after: str | None) -> list[str]:
        return _call_import(wit_state.keys, _SCOPES[scope], _check_text(prefix), after)

    def http_send(self, request: http.Request) -> http.Response:
        return _lift_http_response(_call_import(wit_http.send, _lower_http_request(request)))

    async def http_send_async(self, request: http.Request) -> http.Response:
        return _lift_http_response(await _run_operation(wit_http.begin, _lower_http_request(request)))

    def granted_models(self) -> list[str]:
        return wit_models.granted()

    def chat(self, request: models.Request) -> models.Chat:
        return _Chat(_call_import(wit_models.start, _check_text(request.model), _lower_chat_request(request)))

    async def chat_async(self, request: models.Request) -> models.Chat:
        from ._sandbox.loop import begin_operation

        lowered = _lower_chat_request(request)
        return _Chat(await begin_operation(lambda: _call_import(wit_models.begin, _check_text(request.model), lowered)))

    def granted_tools(self) -> list[tools.Tool]:
        return [
            tools.Tool(tool.server, tool.name, tool.description, _load_json(tool.input_schema))
            for tool in _call_import(wit_tools.granted)
        ]

    def call_tool(self, server: str, name: str, arguments: dict[str, Json]) -> tools.Output:
        return _lift_tool_output(
            _call_import(wit_tools.call, _check_text(server), _check_text(name), _check_text(to_json(arguments)))
        )

    async def call_tool_async(self, server: str, name: str, arguments: dict[str, Json]) -> tools.Output:
        output = await _run_operation(
            wit_tools.begin, _check_text(server), _check_text(name), _check_text(to_json(arguments))
        )
        return _lift_tool_output(output)

    def granted_agents(self) -> list[agents.Peer]:
        return [
            agents.Peer(
                peer.address,
                peer.name,
                peer.description,
                [agents.Skill(skill.id, skill.name, skill.description, skill.tags) for skill in peer.skills],
                _load_json(peer.card),
            )
            for peer in _call_import(wit_agents.granted)
        ]

    def delegate(self, request: agents.Request) -> agents.Call:
        ids = (
            _check_optional_text(request.skill),
            _check_optional_text(request.task_id),
            _check_optional_text(request.context_id),
        )
        lowered = wit_agents.Request(_lower_message(request.message), *ids)
        return _Call(_call_import(wit_agents.send, _check_text(request.address), lowered))

    def ready(self, calls: Sequence[agents.Call]) -> int:
        return _call_import(wit_agents.ready, [cast(_Call, call).call for call in calls])

    def cancel_task(self, address: str, task_id: str) -> None:
        _call_import(wit_agents.cancel_task, _check_text(address), _check_text(task_id))
