import inspect
import re
import traceback
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import asdict
from types import CoroutineType
from typing import Any, Literal, Self, TypeAlias, TypeVar

from . import log
from ._content import Content, Json, Message, to_json
from ._extension import Extension
from ._host import HostError
from ._outcome import Outcome, completed, failed
from ._task import Task

HandlerResult: TypeAlias = Outcome | Content | Message | None
Handler = TypeVar("Handler", bound=Callable[[Task, Message], HandlerResult | Awaitable[HandlerResult]])
CancelHandler = TypeVar("CancelHandler", bound=Callable[[Task], object])
WarmUp = TypeVar("WarmUp", bound=Callable[[], object])
Grant: TypeAlias = Literal["hosts", "secrets", "folders", "models", "tools", "agents", "settings"]


class Agent:
    """An agent's card and handlers. A skill that only the operator's `card` declares goes to the first handler.

    `provider` is an organization and its URL. The modes are media types, wildcards allowed, and default to
    `text/plain`. `wants` tells the operator what to grant. `resumable` lets a turn interrupted by a crash run again
    from its saved state.
    """

    def __init__(
        self,
        name: str,
        description: str | None = None,
        *,
        version: str | None = None,
        documentation_url: str | None = None,
        icon_url: str | None = None,
        provider: tuple[str, str] | None = None,
        input_modes: Sequence[str] | None = None,
        output_modes: Sequence[str] | None = None,
        extensions: Sequence[Extension] = (),
        wants: Mapping[Grant, Sequence[str]] | None = None,
        resumable: bool = False,
    ) -> None:
        self._card = _omit_none(
            name=name,
            description=description,
            version=version,
            documentationUrl=documentation_url,
            iconUrl=icon_url,
            provider=provider and {"organization": provider[0], "url": provider[1]},
            inputModes=_to_string_list(input_modes),
            outputModes=_to_string_list(output_modes),
            extensions=[_omit_none(**asdict(extension)) for extension in extensions],
            wants=wants and {grant: _to_string_list(names) for grant, names in wants.items()},
            resumable=resumable,
            skills=[],
        )
        self._handlers: dict[str, Callable[[Task, Message], Any]] = {}
        self._cancel_handler: Callable[[Task], object] | None = None
        self._warm_up_hooks: list[Callable[[], object]] = []

    @classmethod
    def from_executor(
        cls, executor: object, card: object, *, wants: Mapping[Grant, Sequence[str]] | None = None
    ) -> Self:
        """Hosts an `AgentExecutor` of a2a-sdk 1.x or 0.3 unchanged, with the skills of its `AgentCard`."""
        from ._executor import adapt_executor

        adapter = adapt_executor(executor, card)
        agent = cls(adapter.name, adapter.description, **adapter.agent_options, wants=wants)
        for skill_id, skill_options in adapter.skills:
            agent.skill(skill_id, **skill_options)(adapter.execute)
        agent.on_cancel(adapter.cancel)
        return agent

    def skill(
        self,
        id: str,
        *,
        name: str | None = None,
        description: str | None = None,
        tags: Sequence[str] | None = None,
        examples: Sequence[str] | None = None,
        input_modes: Sequence[str] | None = None,
        output_modes: Sequence[str] | None = None,
        scopes: Sequence[str] | None = None,
    ) -> Callable[[Handler], Handler]:
        """Declares a skill for the function below, which may be `async`. Its docstring is the default description.

        The host routes messages by the name, description, tags and examples. A caller must hold all of `scopes`.
        """
        if not isinstance(id, str):
            raise TypeError('a skill needs an id: write @agent.skill("some-id")')

        def register_handler(handler: Handler) -> Handler:
            if id in self._handlers:
                raise ValueError(f"the skill {id!r} is declared twice")
            self._handlers[id] = handler
            skill = _omit_none(
                id=id,
                name=name,
                description=description or inspect.getdoc(handler),
                tags=_to_string_list(tags),
                examples=_to_string_list(examples),
                inputModes=_to_string_list(input_modes),
                outputModes=_to_string_list(output_modes),
                scopes=_to_string_list(scopes),
            )
            self._card["skills"].append(skill)
            return handler

        return register_handler

    def on_cancel(self, clean_up: CancelHandler) -> CancelHandler:
        """Declares a function that cleans up after a canceled task, from its saved state, under a short deadline."""
        self._cancel_handler = clean_up
        return clean_up

    def warm_up(self, hook: WarmUp) -> WarmUp:
        """Declares a function, plain or `async`, that runs once at build time, so that turns start with full caches.

        Requests to a model's API get a scripted answer. All that the function changes is part of every turn's state.
        """
        self._warm_up_hooks.append(hook)
        return hook

    def manifest(self) -> str:
        if not self._handlers:
            raise ValueError("the agent has no skills: put @agent.skill(...) on a function")
        return to_json(self._card)

    def _execute(self, message: Message) -> Outcome:
        handler = next(iter(self._handlers.values()))
        if len(self._handlers) > 1:
            handler = self._handlers.get(_TASK.skill, handler)
        result = _resolve_coroutine(handler(_TASK, message))
        return result if isinstance(result, Outcome) else completed(result)

    def _cancel(self) -> None:
        if self._cancel_handler:
            _resolve_coroutine(self._cancel_handler(_TASK))


_TASK = Task()
_loop: Any = None


def format_traceback(error: BaseException) -> str:
    """With the project's own paths, and without the frames of the SDK and the import system."""
    try:
        text = "".join(traceback.format_exception(error))
    except BaseException:
        # Formatting imports modules, reads files and calls the exception's own methods.
        text = "".join(traceback.format_tb(error.__traceback__)) + describe_exception(error)
    # The build mounts each source directory under a number, and the SDK's under 1.
    text = re.sub(
        r'(?m)^  File "(/1/|/python/importlib/|/python/contextlib|<frozen importlib).*\n(    .*\n)*', "", text
    )
    return re.sub(r'File "/\d+/', 'File "', text).rstrip()


def describe_exception(error: BaseException) -> str:
    try:
        text = error.message if isinstance(error, HostError) else f"{type(error).__name__}: {error}"
    except BaseException:
        text = type(error).__name__
    return text.encode(errors="replace").decode()


def report_exception(error: BaseException) -> Outcome:
    """Logs the traceback, and fails the task with only the exception's type and message."""
    # `warren test` recognizes the prefix.
    log.error(f"Uncaught exception\n{format_traceback(error)}")
    return failed(describe_exception(error))


def _resolve_coroutine(result: Any) -> Any:
    if type(result) is not CoroutineType:
        return result
    import asyncio

    global _loop
    # One loop for every turn of a test, since clients keep connections that belong to it.
    _loop = _loop or asyncio.new_event_loop()
    if asyncio._get_running_loop() is None:
        return _loop.run_until_complete(result)
    # An async test called `TestHost.send`.
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as executor:
        return executor.submit(_loop.run_until_complete, result).result()


def _omit_none(**fields: Json) -> dict[str, Json]:
    return {key: value for key, value in fields.items() if value is not None}


def _to_string_list(names: Sequence[str] | None) -> list[str] | None:
    # A `str` type-checks as `Sequence[str]`, so treat it as a list of one.
    return [names] if isinstance(names, str) else None if names is None else list(names)
