"""Gives each sandbox its own random numbers, although generators were seeded before the snapshot."""

import os
import random
import sys
import weakref
from collections.abc import Callable
from typing import Any

_SEED_BYTES = 32
_MAX_PROCESS_ID = 2**31 - 2

_seed_generator = random.Random.seed
_set_state = random.Random.setstate
#: Those that were last seeded from the system. The module's own is always seeded again.
_unseeded_generators: weakref.WeakSet[random.Random] = weakref.WeakSet()
_fork_hooks: list[tuple[Callable[[], object] | None, Callable[[], object] | None]] = []
_generators: list[random.Random] = []
_process_id = 0


def _track_seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
    _seed_generator(generator, a, version)
    (_unseeded_generators.add if a is None else _unseeded_generators.discard)(generator)


def _track_state(generator: random.Random, state: Any) -> None:
    _set_state(generator, state)
    _unseeded_generators.discard(generator)


def _register_at_fork(*, before: Any = None, after_in_parent: Any = None, after_in_child: Any = None) -> None:
    """A sandbox is a copy of the snapshot, as a forked child is of its parent, and libraries reseed in these hooks."""
    _fork_hooks.append((before, after_in_child))


def _get_os_attribute(name: str) -> Any:
    # Given this function, the standard library would use lock methods that a build without `fork` lacks.
    if name == "register_at_fork" and not sys._getframe(1).f_code.co_filename.startswith("/python/"):
        return _register_at_fork
    raise AttributeError(f"module 'os' has no attribute {name!r}", name=name, obj=os)


def _run_hook(hook: Callable[[], object] | None) -> None:
    """As in CPython, a hook's exception is reported and does not propagate."""
    try:
        if hook:
            hook()
    except Exception as error:
        print(f"Exception ignored in the fork hook {hook!r}: {error!r}", file=sys.stderr)


def start_tracking() -> None:
    random.Random.seed = _track_seed  # type: ignore[assignment, method-assign]
    random.Random.setstate = _track_state  # type: ignore[assignment, method-assign]
    os.getpid = _get_process_id
    vars(os)["__getattr__"] = _get_os_attribute


def stop_tracking() -> None:
    global _process_id
    random.Random.seed = _seed_generator  # type: ignore[method-assign]
    random.Random.setstate = _set_state  # type: ignore[method-assign]
    _generators[:] = [random._inst, *_unseeded_generators]
    for before, _ in reversed(_fork_hooks):
        _run_hook(before)
    _process_id = 0


def reseed_generators() -> None:
    for generator in _generators:
        # With no argument, each would ask the host for 2.5 kB.
        _seed_generator(generator, int.from_bytes(os.urandom(_SEED_BYTES)))


def _get_process_id() -> int:
    """Libraries detect a fork by a new process id, and some build identifiers from it. WASI's is a constant."""
    global _process_id
    _process_id = _process_id or 2 + int.from_bytes(os.urandom(4)) % _MAX_PROCESS_ID
    return _process_id


def run_fork_hooks() -> None:
    for _, after_in_child in _fork_hooks:
        _run_hook(after_in_child)
