import json
from collections.abc import Sequence

from . import _host
from ._content import Artifact, Content, Json, Message, to_json, to_message, to_parts


class Task:
    """The task that this turn works on. Output is committed, then sent to clients, in order."""

    @property
    def id(self) -> str:
        return _host.current.task.id()

    @property
    def context_id(self) -> str:
        return _host.current.task.context_id()

    @property
    def skill(self) -> str:
        """The id of the skill that the task was routed to."""
        return _host.current.task.skill()

    @property
    def tenant(self) -> str:
        return _host.current.task.tenant()

    @property
    def caller(self) -> str | None:
        """Who is calling, or None for an anonymous caller."""
        return _host.current.task.caller()

    @property
    def scopes(self) -> list[str]:
        return _host.current.task.scopes()

    @property
    def request_metadata(self) -> dict[str, Json]:
        """The `metadata` of the request that carried this turn's message."""
        metadata: dict[str, Json] = json.loads(_host.current.task.request_metadata() or "{}")
        return metadata

    @property
    def accepted_output_modes(self) -> list[str]:
        """The media types that the client accepts; empty if it named none."""
        return _host.current.task.accepted_output_modes()

    @property
    def active_extensions(self) -> list[str]:
        """URIs of this agent's extensions that the client activated."""
        return _host.current.task.active_extensions()

    @property
    def restarts(self) -> int:
        """How many times this turn has been restarted after a crash."""
        return _host.current.task.restarts()

    def history(self, limit: int | None = None) -> list[Message]:
        """The conversation so far, oldest first, this turn's message included; at most the newest `limit`."""
        return _host.current.history(limit)

    def artifacts(self) -> list[Artifact]:
        """The artifacts so far, with their chunks joined."""
        return _host.current.artifacts()

    def receive(self, wait: float = 0) -> Message | None:
        """The next message that the client sent while this turn was running, waiting up to `wait` seconds."""
        return _host.current.receive(wait)

    def working(self, progress: Content | Message | None = None) -> None:
        """Reports that the task is working, with progress for the client if given."""
        _host.current.working(None if progress is None else to_message(progress))

    def artifact(
        self,
        content: Content,
        *,
        id: str = "",
        name: str | None = None,
        description: str | None = None,
        metadata: dict[str, Json] | None = None,
        extensions: Sequence[str] = (),
        append: bool = False,
        last: bool = True,
        save: Json = None,
    ) -> str:
        """Adds an artifact, or replaces the one with this id, and returns the id.

        With `append`, adds a chunk to that artifact instead; `last=False` says that more will follow. `save` is stored
        in the same write, so a restarted turn neither repeats nor skips the chunk.
        """
        artifact = Artifact(to_parts(content), id, name, description, metadata, list(extensions))
        return _host.current.emit(artifact, append, last, None if save is None else to_json(save).encode())

    def stream(self, *, id: str = "", name: str | None = None) -> "Stream":
        """Starts an artifact that is written in chunks."""
        return Stream(self, id, name)

    def stream_text(self, *, id: str = "", name: str | None = None) -> "TextStream":
        """Starts a text artifact that is written in deltas, such as a model's tokens."""
        return TextStream(self, id, name)

    def save(self, state: Json) -> None:
        """Replaces the saved state, which later turns, restarts and the cancel handler read with `load`."""
        _host.current.checkpoint(to_json(state).encode())

    def load(self, default: Json = None) -> Json:
        saved = _host.current.task.saved()
        return default if saved is None else json.loads(saved.decode())

    def flush(self) -> None:
        """Waits until the task, its output and its saved state are durable."""
        _host.current.flush()


class Stream:
    """One artifact, sent in chunks."""

    def __init__(self, task: Task, id: str, name: str | None) -> None:
        self.id = id
        self._task = task
        self._name = name
        self._is_started = False

    def write(self, chunk: Content, *, last: bool = False) -> None:
        self.id = self._task.artifact(chunk, id=self.id, name=self._name, append=self._is_started, last=last)
        self._is_started = True

    def finish(self, chunk: Content = "") -> str:
        """Writes the last chunk and returns the artifact's id."""
        self.write(chunk, last=True)
        return self.id


class TextStream:
    """One text artifact, sent as draft chunks that `finish` replaces with a single part.

    Many clients put a separator between parts, or keep only the last chunk.
    """

    def __init__(self, task: Task, id: str, name: str | None) -> None:
        self.id = id
        self._task = task
        self._name = name
        self._deltas: list[str] = []

    def write(self, delta: str) -> None:
        self.id = self._task.artifact(
            delta,
            id=self.id,
            name=self._name,
            metadata={"warren": {"draft": True}},
            append=bool(self._deltas),
            last=False,
        )
        self._deltas.append(delta)

    def finish(self) -> str:
        """Replaces the draft with the whole text and returns the artifact's id."""
        self.id = self._task.artifact("".join(self._deltas), id=self.id, name=self._name)
        return self.id
