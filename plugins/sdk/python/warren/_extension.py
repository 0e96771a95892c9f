from dataclasses import dataclass

from ._content import Json


@dataclass
class Extension:
    """An A2A extension that the agent supports."""

    uri: str
    description: str | None = None
    required: bool = False
    params: dict[str, Json] | None = None
