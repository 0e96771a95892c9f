"""A durable key-value store: `state.context.load("key")`. A write is durable when it returns."""

import copy
import json
from collections.abc import Callable

from . import _host
from ._content import Json, to_json
from ._types.state import Scope

__all__ = ["KEYS_PER_CALL", "Scope", "Store", "agent", "context"]

#: The most keys that the host lists in one call.
KEYS_PER_CALL = 1000


class Store:
    def __init__(self, scope: Scope) -> None:
        self._scope: Scope = scope

    def get(self, key: str) -> bytes | None:
        return _host.current.state_get(self._scope, key)

    def set(self, key: str, value: bytes) -> None:
        _host.current.state_set(self._scope, key, value)

    def delete(self, key: str) -> None:
        _host.current.state_set(self._scope, key, None)

    def compare_and_swap(self, key: str, expected: bytes | None, value: bytes | None) -> bool:
        """Stores `value` only if the key now holds `expected`, and returns whether it did. None means absent."""
        return _host.current.state_swap(self._scope, key, expected, value)

    def keys(self, prefix: str = "") -> list[str]:
        """Every key that starts with `prefix`, in byte order."""
        keys: list[str] = []
        while True:
            page = _host.current.state_keys(self._scope, prefix, keys[-1] if keys else None)
            keys += page
            if len(page) < KEYS_PER_CALL:
                return keys

    def load(self, key: str, default: Json = None) -> Json:
        """As `get`, from JSON."""
        return _parse_json(self.get(key), default)

    def save(self, key: str, value: Json) -> None:
        """As `set`, in JSON."""
        self.set(key, to_json(value).encode())

    def update(self, key: str, change: Callable[[Json], Json], default: Json = None) -> Json:
        """Changes a JSON value atomically and returns the result. `change` runs again if another task wrote first."""
        while True:
            stored = self.get(key)
            # `change` may mutate its argument, so each attempt gets a copy of `default`.
            value = change(_parse_json(stored, copy.deepcopy(default)))
            if self.compare_and_swap(key, stored, to_json(value).encode()):
                return value


def _parse_json(stored: bytes | None, default: Json) -> Json:
    return default if stored is None else json.loads(stored.decode())


#: Shared by all of this agent's tasks, whoever the caller.
agent = Store("agent")
#: Private to this agent, this caller and this task's context.
context = Store("context")
