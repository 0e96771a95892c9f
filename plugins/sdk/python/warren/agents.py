"""Delegation to the agents that the operator granted. A call starts when it is sent, so several can run at once."""

from collections.abc import Sequence

from . import _host
from ._content import Content, Message, to_message
from ._types.agents import Call, Chunk, Peer, Report, Request, Skill, Status, TaskState

__all__ = [
    "Call",
    "Chunk",
    "Peer",
    "Report",
    "Request",
    "Skill",
    "Status",
    "TaskState",
    "cancel_task",
    "granted",
    "ready",
    "send",
]


def granted() -> list[Peer]:
    """The granted agents that can be reached now."""
    return _host.current.granted_agents()


def send(
    address: str,
    content: Content | Message,
    *,
    skill: str | None = None,
    task_id: str | None = None,
    context_id: str | None = None,
) -> Call:
    """Starts a peer's turn. `task_id` continues its task, as when answering its question."""
    return _host.current.delegate(Request(address, to_message(content), skill, task_id, context_id))


def ready(calls: Sequence[Call]) -> int:
    """Waits until `next` would not wait on one of `calls`, and returns that one's index."""
    return _host.current.ready(calls)


def cancel_task(address: str, task_id: str) -> None:
    """Cancels a peer's task by id, such as one left waiting for an answer."""
    _host.current.cancel_task(address, task_id)
