"""What the adapter needs from each version of a2a-sdk, in Warren's own types."""

from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias

from a2a.auth.user import UnauthenticatedUser, User
from a2a.server.agent_execution import RequestContext

from .._content import Artifact, Json, Message
from .._task import Task


@dataclass(slots=True)
class Status:
    #: As A2A 0.3 spells it, such as `input-required`.
    state: str
    message: Message | None = None
    #: To merge into the task's metadata.
    metadata: dict[str, Json] | None = None


@dataclass(slots=True)
class Chunk:
    artifact: Artifact
    append: bool
    last: bool


@dataclass(slots=True)
class Snapshot:
    """A whole A2A task."""

    status: Status
    artifacts: list[Artifact] = field(default_factory=list)
    history: list[Message] = field(default_factory=list)


Event: TypeAlias = Message | Status | Chunk | Snapshot


class Codec(Protocol):
    def read_card(self, card: Any) -> dict[str, Json]:
        """Returns the card as JSON, with camel-case keys."""

    def read_event(self, event: Any) -> Event: ...

    def create_context(self, task: Task, message: Message | None, snapshot: Snapshot | None) -> RequestContext:
        """`message` is None for a cancellation. `snapshot.history` ends with `message`, and has every question."""


class _AuthenticatedUser(User):
    def __init__(self, name: str) -> None:
        self._name = name

    @property
    def is_authenticated(self) -> bool:
        return True

    @property
    def user_name(self) -> str:
        return self._name


def create_user(task: Task) -> User:
    caller = task.caller
    return UnauthenticatedUser() if caller is None else _AuthenticatedUser(caller)
