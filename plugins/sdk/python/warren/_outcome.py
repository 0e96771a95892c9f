"""How a turn ends. Pass a `Message` in place of content to add metadata or extensions."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from ._content import Content, Message, to_message

OutcomeState: TypeAlias = Literal["completed", "input-required", "auth-required", "rejected", "failed", "reply"]


@dataclass(slots=True)
class Outcome:
    state: OutcomeState
    message: Message | None

    @property
    def text(self) -> str:
        return self.message.text if self.message else ""


def _create_outcome(state: OutcomeState, content: Content | Message | None) -> Outcome:
    return Outcome(state, None if content is None else to_message(content))


def completed(content: Content | Message | None = None) -> Outcome:
    """Completes the task. A handler that returns content, or nothing, does the same."""
    return _create_outcome("completed", content)


def input_required(question: Content | Message | None = None) -> Outcome:
    """Waits, holding no sandbox, until the client sends another message; the handler then runs again."""
    return _create_outcome("input-required", question)


def auth_required(what_is_needed: Content | Message | None = None) -> Outcome:
    """As `input_required`, for a credential."""
    return _create_outcome("auth-required", what_is_needed)


def rejected(reason: Content | Message | None = None) -> Outcome:
    return _create_outcome("rejected", reason)


def failed(reason: Content | Message | None = None) -> Outcome:
    return _create_outcome("failed", reason)


def reply(content: Content | Message) -> Outcome:
    """A bare answer that creates no task. If the task already exists, this completes it."""
    return Outcome("reply", to_message(content))
