"""LangGraph on Warren: compile a graph with `checkpointer=Checkpointer()`, and `await run_graph(...)` in a skill."""

from ._checkpointer import Checkpointer
from ._run import run_graph

__all__ = ["Checkpointer", "run_graph"]
