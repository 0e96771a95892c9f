"""The data types of `warren.agents`."""

from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, field
from typing import Literal, Protocol, TypeAlias

from .._content import Artifact, Json, Message

TaskState: TypeAlias = Literal[
    "submitted", "working", "input-required", "auth-required", "completed", "failed", "canceled", "rejected"
]


@dataclass
class Skill:
    id: str
    name: str = ""
    description: str = ""
    tags: list[str] = field(default_factory=list)


@dataclass
class Peer:
    #: What `send` takes: a local agent's name or a remote agent's URL.
    address: str
    name: str = ""
    description: str = ""
    skills: list[Skill] = field(default_factory=list)
    #: The whole agent card, in A2A 1.0 form.
    card: Json = None


@dataclass
class Request:
    address: str
    message: Message
    skill: str | None
    task_id: str | None
    context_id: str | None


@dataclass
class Status:
    state: TaskState
    message: Message | None = None


@dataclass
class Chunk:
    artifact: Artifact
    append: bool
    last: bool


@dataclass
class Report(Status):
    """The result of the peer's turn. A bare reply is `completed`, with no task id."""

    artifacts: list[Artifact] = field(default_factory=list)
    task_id: str | None = None
    context_id: str = ""

    @property
    def text(self) -> str:
        """The text of the artifacts, one per line, or else that of the status message."""
        text = "\n".join(artifact.text for artifact in self.artifacts if artifact.text)
        return text or (self.message.text if self.message else "")


class Call(Protocol):
    """One turn of a peer. A peer that is still running when this turn ends is canceled."""

    def __iter__(self) -> Iterator[Status | Chunk]:
        """Yields the updates that have not been read, until the peer's turn ends."""

    def next(self) -> Status | Chunk | None:
        """The next update, or None once the peer's turn has ended."""

    def wait(self) -> Report:
        """Waits for the peer's turn to end."""

    def __aiter__(self) -> AsyncIterator[Status | Chunk]:
        """Yields the updates that have not been read, while other tasks run."""

    async def wait_async(self) -> Report:
        """As `wait`, while other tasks run."""

    def cancel(self) -> None: ...
