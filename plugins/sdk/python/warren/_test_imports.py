"""The host's imports, implemented on the fields and mocks of a `TestHost`."""

import copy
import itertools
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from dataclasses import replace
from types import SimpleNamespace
from typing import TypeVar

from . import agents, http, log, models, state, tools
from ._content import Artifact, Json, Message, to_json, to_message
from ._host import HostError
from ._test_state import HostState
from ._test_validation import check_chat_request, check_state_entry, normalize_container, normalize_http_request

_T = TypeVar("_T")
INTERRUPTED_STATES = ("input-required", "auth-required")


def _require_mock(mock: _T | None, field_name: str) -> _T:
    if mock is None:
        raise HostError("denied", f"not granted: set `{field_name}` on the TestHost")
    return mock


class _Chat:
    def __init__(self, answer: models.Answer) -> None:
        self._answer = answer
        self._deltas = iter([answer.text] if answer.text else [])

    def __iter__(self) -> Iterator[str]:
        return self._deltas

    def finish(self) -> models.Answer:
        self._deltas = iter(())
        return self._answer

    async def __aiter__(self) -> AsyncIterator[str]:
        for text in self:
            yield text

    async def finish_async(self) -> models.Answer:
        return self.finish()

    def close(self) -> None:
        pass


class _Call:
    """A turn that has already ended: its updates are its artifacts, then its status."""

    def __init__(self, report: agents.Report, record_cancel: Callable[[], None]) -> None:
        self._report = report
        self._record_cancel = record_cancel
        self._updates: list[agents.Status | agents.Chunk] = [
            *(agents.Chunk(artifact, False, True) for artifact in report.artifacts),
            agents.Status(report.state, report.message),
        ]

    def __iter__(self) -> Iterator[agents.Status | agents.Chunk]:
        return iter(self.next, None)

    def next(self) -> agents.Status | agents.Chunk | None:
        return self._updates.pop(0) if self._updates else None

    def wait(self) -> agents.Report:
        self._updates.clear()
        return self._report

    async def __aiter__(self) -> AsyncIterator[agents.Status | agents.Chunk]:
        for update in self:
            yield update

    async def wait_async(self) -> agents.Report:
        return self.wait()

    def cancel(self) -> None:
        self._record_cancel()
        if self._report.state in INTERRUPTED_STATES:
            self._report = replace(self._report, state="canceled", message=None)
            self._updates.append(agents.Status("canceled"))


class MockImports:
    """The methods of `Host`, answered from a `TestHost`."""

    def __init__(self, host: HostState, *, is_canceling: bool = False) -> None:
        self._host = host
        self._is_canceling = is_canceling
        self.task = SimpleNamespace(
            id=lambda: "test-task",
            context_id=lambda: "test-context",
            tenant=lambda: "default",
            skill=lambda: host.skill or next(iter(host.agent._handlers)),
            caller=lambda: host.caller,
            scopes=lambda: host.scopes,
            request_metadata=lambda: to_json(host.request_metadata),
            accepted_output_modes=lambda: host.accepted_output_modes,
            active_extensions=lambda: host.active_extensions,
            restarts=lambda: host.restarts,
            saved=lambda: host.saved,
        )

    def _require_execute(self, function_name: str) -> None:
        if self._is_canceling:
            raise HostError("denied", f"the cancel handler cannot call `{function_name}`")

    def history(self, limit: int | None) -> list[Message]:
        self._require_execute("task.history")
        return copy.deepcopy(self._host.history[::-1][:limit][::-1])

    def artifacts(self) -> list[Artifact]:
        self._require_execute("task.artifacts")
        return copy.deepcopy(self._host.artifacts)

    def receive(self, wait: float) -> Message | None:
        self._require_execute("task.receive")
        if not self._host.inbox:
            return None
        self._host._record_message(to_message(self._host.inbox.pop(0)))
        return self._host.history[-1]

    def working(self, progress: Message | None) -> None:
        self._require_execute("task.working")
        if progress:
            progress = normalize_container(progress)
            self._host.progress.append(progress)
            self._host._replace_progress(progress)

    def emit(self, artifact: Artifact, append: bool, last: bool, checkpoint: bytes | None) -> str:
        self._require_execute("task.artifact")
        artifacts = {existing.id: existing for existing in self._host.artifacts}
        generated_ids = (f"artifact-{number}" for number in itertools.count(len(artifacts) + 1))
        artifact = replace(
            normalize_container(artifact),
            id=artifact.id or next(id for id in generated_ids if id not in artifacts),
            name=artifact.name or None,
            description=artifact.description or None,
        )
        if not append:
            self._host.artifacts = list((artifacts | {artifact.id: artifact}).values())
        elif existing := artifacts.get(artifact.id):
            existing.parts += artifact.parts
            if artifact.metadata is not None:
                existing.metadata = (existing.metadata or {}) | artifact.metadata
        else:
            raise HostError("not-found", f"cannot append to the artifact {artifact.id!r}, which does not exist")
        if checkpoint is not None:
            self._host.saved = checkpoint
        return artifact.id

    def checkpoint(self, saved: bytes) -> None:
        self._require_execute("task.save")
        self._host.saved = saved

    def flush(self) -> None:
        self._require_execute("task.flush")

    def log(self, level: log.Level, message: str) -> None:
        self._host.logs.append((level, message))

    def settings_json(self) -> str:
        return to_json(self._host.settings)

    def state_get(self, scope: state.Scope, key: str) -> bytes | None:
        check_state_entry(key)
        return self._host.stored.get((scope, key))

    def state_set(self, scope: state.Scope, key: str, value: bytes | None) -> None:
        check_state_entry(key, value)
        if value is None:
            self._host.stored.pop((scope, key), None)
        else:
            self._host.stored[scope, key] = bytes(memoryview(value))

    def state_swap(self, scope: state.Scope, key: str, expected: bytes | None, value: bytes | None) -> bool:
        check_state_entry(key, value)
        if matches := self.state_get(scope, key) == expected:
            self.state_set(scope, key, value)
        return matches

    def state_keys(self, scope: state.Scope, prefix: str, after: str | None) -> list[str]:
        check_state_entry(prefix)
        keys = sorted(key for key_scope, key in self._host.stored if key_scope == scope and key.startswith(prefix))
        return [key for key in keys if after is None or key > after][: state.KEYS_PER_CALL]

    def http_send(self, request: http.Request) -> http.Response:
        request = normalize_http_request(request)
        response = _require_mock(self._host.on_http, "on_http")(request)
        response.header_list = [(name.lower(), value) for name, value in response.header_list]
        return response

    async def http_send_async(self, request: http.Request) -> http.Response:
        return self.http_send(request)

    async def chat_async(self, request: models.Request) -> _Chat:
        return self.chat(request)

    async def call_tool_async(self, server: str, name: str, arguments: dict[str, Json]) -> tools.Output:
        return self.call_tool(server, name, arguments)

    def granted_models(self) -> list[str]:
        return ["default"] if self._host.on_chat else []

    def chat(self, request: models.Request) -> _Chat:
        on_chat = _require_mock(self._host.on_chat, "on_chat")
        check_chat_request(request)
        answer = on_chat(request)
        return _Chat(models.Answer(answer) if isinstance(answer, str) else answer)

    def granted_tools(self) -> list[tools.Tool]:
        return self._host.granted_tools

    def call_tool(self, server: str, name: str, arguments: dict[str, Json]) -> tools.Output:
        return _require_mock(self._host.on_tool, "on_tool")(server, name, arguments)

    def granted_agents(self) -> list[agents.Peer]:
        return self._host.granted_agents

    def delegate(self, request: agents.Request) -> _Call:
        on_send = _require_mock(self._host.on_send, "on_send")
        self._require_execute("agents.send")
        message = replace(normalize_container(request.message), role="user")
        ids = (id or None for id in (request.skill, request.task_id, request.context_id))
        report = on_send(agents.Request(request.address, message, *ids))
        return _Call(report, lambda: self.cancel_task(request.address, report.task_id))

    def ready(self, calls: Sequence[_Call]) -> int:
        if not calls:
            raise HostError("invalid", "`ready` needs at least one call")
        return 0

    def cancel_task(self, address: str, task_id: str | None) -> None:
        if not self._host.granted_agents:
            _require_mock(self._host.on_send, "on_send")
        self._host.canceled.append((address, task_id))
