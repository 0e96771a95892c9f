"""Write an A2A agent that runs in Warren.

An `Agent` declares skills with `@agent.skill`. A handler runs one turn in a fresh sandbox: it takes the `Task` and the
client's `Message`, and returns content, nothing, or an outcome such as `input_required(...)`. An exception fails the
task. `warren.testing` runs handlers without WebAssembly.
"""

from . import agents, http, log, models, settings, state, tools
from ._agent import Agent
from ._content import Artifact, Content, Message, Part
from ._extension import Extension
from ._host import HostError
from ._outcome import Outcome, auth_required, completed, failed, input_required, rejected, reply
from ._task import Stream, Task, TextStream

__all__ = [
    "Agent",
    "Artifact",
    "Content",
    "Extension",
    "HostError",
    "Message",
    "Outcome",
    "Part",
    "Stream",
    "Task",
    "TextStream",
    "agents",
    "auth_required",
    "completed",
    "failed",
    "http",
    "input_required",
    "log",
    "models",
    "rejected",
    "reply",
    "settings",
    "state",
    "tools",
]
