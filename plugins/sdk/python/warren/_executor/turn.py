"""Runs an executor for one turn, and applies its events to the task."""

import asyncio
import traceback
from typing import cast

from a2a.server.agent_execution import AgentExecutor
from a2a.server.events import EventQueue

from .. import log
from .._content import Artifact, Json, Message, Part
from .._host import HostError
from .._outcome import Outcome, OutcomeState, failed
from .._task import Task
from .codec import Chunk, Codec, Snapshot, Status

#: Seconds that `execute` may run after its final event. The client sees that event only when the turn ends, so an
#: executor that waits for an out-of-band answer to it would otherwise wait until `limits.turn`.
RETURN_TIMEOUT = 5.0

_INTERRUPTED_STATES = ("input-required", "auth-required")
_TERMINAL_STATES = ("completed", "failed", "rejected")


async def run_turn(executor: AgentExecutor, codec: Codec, task: Task, message: Message) -> Outcome:
    context = codec.create_context(task, message, _restore_snapshot(task, message))
    # Read back from the SDK's types, so that it compares equal if the executor publishes `current_task` unchanged.
    restored = None if context.current_task is None else cast(Snapshot, codec.read_event(context.current_task))
    timeout = asyncio.timeout(None)
    queue = _TaskQueue(task, codec, restored, timeout)
    try:
        async with timeout:
            await executor.execute(context, queue)
    except Exception:
        if timeout.expired():
            log.warn(f"execute() was canceled: it did not return within {RETURN_TIMEOUT:g} s of its final event")
        elif queue.is_terminal:
            # As in a2a-sdk's own server, a terminal state is final.
            log.error(f"execute() raised an exception after its final event\n{traceback.format_exc()}")
        else:
            raise
    return queue.finish_turn()


async def run_cancel(executor: AgentExecutor, codec: Codec, task: Task) -> None:
    # The host denies `history` and `artifacts` to a cancel handler.
    saved = task.load({})
    snapshot = Snapshot(Status(saved.get("state", "working"), metadata=saved.get("metadata")))
    await executor.cancel(codec.create_context(task, None, snapshot), _DiscardingQueue())


def _restore_snapshot(task: Task, message: Message) -> Snapshot | None:
    saved = task.load()
    if saved is None:
        return None
    # A message that arrived during the previous turn precedes that turn's question in the host's history.
    history = [*(item for item in task.history() if (item.id, item.parts) != (message.id, message.parts)), message]
    question = next((item for item in reversed(history) if item.role == "agent"), None)
    status = Status(saved["state"], question if saved["has_question"] else None, saved["metadata"])
    return Snapshot(status, task.artifacts(), history)


class _DiscardingQueue(EventQueue):
    """The queue of a canceled task, which accepts no more output."""

    async def enqueue_event(self, event: object) -> None:
        pass

    async def close(self, immediate: bool = False) -> None:
        """Does nothing: events are never buffered."""


class _TaskQueue(_DiscardingQueue):
    """Applies each event when it is enqueued, so the host's backpressure reaches the executor."""

    def __init__(self, task: Task, codec: Codec, restored: Snapshot | None, timeout: asyncio.Timeout) -> None:
        super().__init__()
        self._task = task
        self._codec = codec
        self._restored = restored
        self._timeout = timeout
        self._metadata: dict[str, Json] = (restored.status.metadata if restored else None) or {}
        self._outcome: Outcome | None = None

    @property
    def is_terminal(self) -> bool:
        return self._outcome is not None and self._outcome.state not in _INTERRUPTED_STATES

    async def enqueue_event(self, event: object) -> None:
        if self.is_terminal:
            log.warn(f"dropped a {type(event).__name__} that the executor enqueued after its final event")
            return
        match self._codec.read_event(event):
            case Chunk() as chunk:
                self._emit_chunk(chunk)
            case Status() as status:
                self._apply_status(status)
            case Snapshot() as snapshot:
                self._apply_snapshot(snapshot)
            case Message() as message:
                message.parts = message.parts or [Part("")]
                self._set_outcome(Outcome("reply", message))

    def finish_turn(self) -> Outcome:
        if self._outcome is None:
            return failed("the executor returned without enqueuing a message, or a terminal or interrupted state")
        if self._outcome.state in _INTERRUPTED_STATES:
            self._save_status(self._outcome.state, has_question=self._outcome.message is not None)
        return self._outcome

    def _apply_snapshot(self, snapshot: Snapshot) -> None:
        restored = self._restored
        for artifact in snapshot.artifacts:
            if restored is None or artifact not in restored.artifacts:
                self._emit_chunk(Chunk(artifact, append=False, last=True))
        self._apply_status(snapshot.status)
        # Publishing the previous turn's status again is not a final event.
        if restored and (snapshot.status.state, snapshot.status.message) == (
            restored.status.state,
            restored.status.message,
        ):
            self._timeout.reschedule(None)

    def _apply_status(self, status: Status) -> None:
        if status.metadata and (metadata := self._metadata | status.metadata) != self._metadata:
            self._metadata = metadata
            self._save_status("working", has_question=False)
        # The host requires at least one part, and ADK sends messages with none.
        message = status.message if status.message and status.message.parts else None
        if status.state in _TERMINAL_STATES + _INTERRUPTED_STATES:
            self._set_outcome(Outcome(cast(OutcomeState, status.state), message))
        elif status.state == "canceled":
            # Only a client can cancel a task.
            self._set_outcome(failed(message or "the executor canceled the task"))
        else:
            self._set_outcome(None)
            self._task.working(message)

    def _set_outcome(self, outcome: Outcome | None) -> None:
        self._outcome = outcome
        if not self._timeout.expired():
            self._timeout.reschedule(asyncio.get_running_loop().time() + RETURN_TIMEOUT if outcome else None)

    def _save_status(self, state: str, *, has_question: bool) -> None:
        self._task.save({"state": state, "has_question": has_question, "metadata": self._metadata})

    def _emit_chunk(self, chunk: Chunk) -> None:
        try:
            self._emit_artifact(chunk.artifact, append=chunk.append, last=chunk.last)
        except HostError as error:
            if error.code != "not-found":
                raise
            # a2a-sdk 0.3 accepts `append` on an artifact's first chunk.
            self._emit_artifact(chunk.artifact, append=False, last=chunk.last)

    def _emit_artifact(self, artifact: Artifact, *, append: bool, last: bool) -> None:
        self._task.artifact(
            # A chunk that only opens or closes an artifact may have no parts.
            artifact.parts or "",
            id=artifact.id,
            name=artifact.name,
            description=artifact.description,
            metadata=artifact.metadata,
            extensions=artifact.extensions,
            append=append,
            last=last,
        )
