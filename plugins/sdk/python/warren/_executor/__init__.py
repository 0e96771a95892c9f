"""Hosts an a2a-sdk `AgentExecutor`. Only `Agent.from_executor` imports this package."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, cast

from a2a.server.agent_execution import AgentExecutor
from a2a.types import AgentCard

from .._content import Json, Message
from .._extension import Extension
from .._outcome import Outcome
from .._task import Task
from .codec import Codec
from .turn import run_cancel, run_turn


@dataclass
class Adapter:
    """The arguments and handlers from which `Agent.from_executor` builds an agent."""

    name: str
    description: str | None
    #: Keyword arguments of `Agent`.
    agent_options: dict[str, Any]
    #: Each skill's id, and its keyword arguments of `Agent.skill`.
    skills: list[tuple[str, dict[str, Any]]]
    execute: Callable[[Task, Message], Awaitable[Outcome]]
    cancel: Callable[[Task], Awaitable[None]]


def adapt_executor(executor: object, card: object) -> Adapter:
    if isinstance(executor, type) or not callable(getattr(executor, "execute", None)):
        raise TypeError(f"executor must be an instance of AgentExecutor, not {executor!r}")
    if not isinstance(card, AgentCard):
        raise TypeError(f"card must be an a2a.types.AgentCard, not {type(card).__name__}")
    agent_executor = cast(AgentExecutor, executor)
    codec = _import_codec()
    fields = codec.read_card(card)

    async def execute(task: Task, message: Message) -> Outcome:
        return await run_turn(agent_executor, codec, task, message)

    async def cancel(task: Task) -> None:
        await run_cancel(agent_executor, codec, task)

    # a2a-sdk accepts a card with no skills; the host requires one to route to.
    skills = fields.get("skills") or [{"id": "default", "description": fields.get("description")}]
    return Adapter(
        name=fields.get("name", ""),
        description=fields.get("description"),
        agent_options=_read_agent_options(fields),
        skills=[(skill.get("id", ""), _read_skill_options(skill)) for skill in skills],
        execute=execute,
        cancel=cancel,
    )


def _read_agent_options(fields: dict[str, Json]) -> dict[str, Any]:
    provider = fields.get("provider")
    return {
        "version": fields.get("version"),
        "documentation_url": fields.get("documentationUrl"),
        "icon_url": fields.get("iconUrl"),
        "provider": (provider.get("organization", ""), provider.get("url", "")) if provider else None,
        "input_modes": fields.get("defaultInputModes"),
        "output_modes": fields.get("defaultOutputModes"),
        "extensions": [Extension(**extension) for extension in fields.get("capabilities", {}).get("extensions", [])],
    }


def _read_skill_options(skill: dict[str, Json]) -> dict[str, Any]:
    return {
        "name": skill.get("name"),
        "description": skill.get("description"),
        "tags": skill.get("tags"),
        "examples": skill.get("examples"),
        "input_modes": skill.get("inputModes"),
        "output_modes": skill.get("outputModes"),
    }


def _import_codec() -> Codec:
    # 1.x generates its types with protobuf, and 0.3 with pydantic.
    if hasattr(AgentCard, "DESCRIPTOR"):
        from . import v1

        return v1
    from . import v03

    return v03
