"""Fills the caches of libraries before the snapshot: lazy imports, schemas, regular expressions and bytecode.

The project's handlers never run here, since whatever they changed would become the state of every turn.
"""

import sys
from typing import Any, cast

from ... import _host
from ..._agent import Agent, _resolve_coroutine

_LIBRARIES = ("openai", "anthropic", "google.genai", "pydantic_ai", "langchain_core", "google.adk")


def run_warm_up(agent: Agent) -> None:
    if not agent._warm_up_hooks and not any(name in sys.modules for name in _LIBRARIES):
        return
    from .libraries import warm_libraries
    from .model_server import ScriptedHost

    _host.current = cast(Any, ScriptedHost())
    try:
        warm_libraries()
        for hook in agent._warm_up_hooks:
            _resolve_coroutine(hook())
    finally:
        _host.current = _host.NO_HOST
