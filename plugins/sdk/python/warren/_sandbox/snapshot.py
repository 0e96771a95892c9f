"""Runs at build time, so that a turn writes to few pages of the snapshot: the host must restore each of them."""

import gc
from collections.abc import Callable
from typing import Any

import componentize_py_runtime
from componentize_py_types import Ok
from wit_world.imports.warren.agent_v1 import types

from .._agent import Agent
from .._content import Message
from .._task import Task
from . import entropy
from .native_memory import make_objects_immortal

#: More than the interpreter needs to see of an instruction before it specializes it.
_SPECIALIZATION_COUNT = 64

_padding_objects: list[object] = []


def specialize_turn(execute: Callable[[Callable[[], Agent], types.Message], object]) -> None:
    """Has the interpreter specialize the SDK's code of a turn, against a host that accepts every call."""

    def handle_message(task: Task, message: Message) -> str:
        task.working()
        task.artifact(message.text)
        return message.text

    agent = Agent("")
    agent.skill("")(handle_message)
    runtime: Any = componentize_py_runtime
    call_import = runtime.call_import
    runtime.call_import = lambda _index, _arguments: Ok("")
    for _ in range(_SPECIALIZATION_COUNT):
        entropy.reseed_generators()
        part = types.Part(types.Content_Text("text"), None, None, None)
        execute(lambda: agent, types.Message("", types.Role(0), [part], None, [], []))
    runtime.call_import = call_import


def freeze_heap() -> None:
    """The last step before the snapshot."""
    # A collection would otherwise write to every object in the snapshot.
    gc.collect()
    make_objects_immortal()
    gc.freeze()
    _fill_free_blocks()


def _fill_free_blocks() -> None:
    """Imports leave small free blocks all over the heap, where each of a turn's objects would get a page to itself."""
    # Size classes are 16 bytes apart. Once consecutive allocations are adjacent, the class has no free block left.
    for size in range(2048, -32, -16):
        adjacent_count = previous_address = 0
        while adjacent_count < 8:
            _padding_objects.append(bytes(size + 2) if size >= 0 else object())
            address = id(_padding_objects[-1])
            adjacent_count = adjacent_count + 1 if 0 < address - previous_address <= size + 48 else 0
            previous_address = address
