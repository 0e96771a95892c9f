"""The definitions that `warren.testing` shares with the modules that run its turns."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from . import agents, http, log, models, state, tools
from ._agent import Agent
from ._content import Artifact, Content, Json, Message

#: In place of an agent, the plugin that `warren test` loaded, whatever its language.
BUILT_PLUGIN = Agent("built plugin")


class SandboxError(Exception):
    """Under `warren test`, the plugin raised or trapped, or the host cannot run the turn as the test describes it."""

    # Tracebacks name the public module.
    __module__ = "warren.testing"

    # Explicit, since a subclass also derives from the class of the guest's exception, which may override both.
    def __init__(self, description: str) -> None:
        self.args = (description,)

    def __str__(self) -> str:
        return str(self.args[0])


@dataclass
class HostState:
    """The fields of a `TestHost`: the handler's inputs, the mocks and the recorded output."""

    agent: Agent
    #: The skill to run; the agent's first if empty.
    skill: str = ""
    caller: str | None = None
    scopes: list[str] = field(default_factory=list)
    request_metadata: dict[str, Json] = field(default_factory=dict)
    accepted_output_modes: list[str] = field(default_factory=list)
    active_extensions: list[str] = field(default_factory=list)
    restarts: int = 0
    settings: dict[str, Json] = field(default_factory=dict)
    #: Messages for `Task.receive`.
    inbox: list[Content | Message] = field(default_factory=list)

    on_http: Callable[[http.Request], http.Response] | None = None
    #: Granted under the name `default`.
    on_chat: Callable[[models.Request], models.Answer | str] | None = None
    granted_tools: list[tools.Tool] = field(default_factory=list)
    #: Takes the server, the tool's name and the arguments.
    on_tool: Callable[[str, str, dict[str, Json]], tools.Output] | None = None
    granted_agents: list[agents.Peer] = field(default_factory=list)
    on_send: Callable[[agents.Request], agents.Report] | None = None

    history: list[Message] = field(default_factory=list)
    progress: list[Message] = field(default_factory=list)
    #: With their chunks joined.
    artifacts: list[Artifact] = field(default_factory=list)
    saved: bytes | None = None
    #: By scope and key.
    stored: dict[tuple[state.Scope, str], bytes] = field(default_factory=dict)
    logs: list[tuple[log.Level, str]] = field(default_factory=list)
    #: The address and task id of each peer's task that was canceled.
    canceled: list[tuple[str, str | None]] = field(default_factory=list)
    _latest_progress: Message | None = field(default=None, init=False, repr=False)

    def _record_message(self, message: Message) -> None:
        self._replace_progress()
        self.history.append(message)

    def _replace_progress(self, progress: Message | None = None) -> None:
        """As on a real host, progress enters the history when a later status or message replaces it."""
        if self._latest_progress:
            self.history.append(replace(self._latest_progress, role="agent"))
        self._latest_progress = progress
