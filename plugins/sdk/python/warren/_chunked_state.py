"""Values of any size in `state.context`, replaced atomically.

A key holds either a tag and the value, or a tag and the list of keys that hold its chunks. Chunks are immutable and
written first, so one compare-and-swap of the key commits the whole value.
"""

import hashlib
import json
import os
from collections.abc import Callable

from . import state
from ._host import HostError

#: Well under the host's 4 MiB for one value, because a compare-and-swap passes two values in one call.
CHUNK_SIZE = 1 << 20
MAX_ATTEMPTS = 16

_INLINE_TAG = b"="
_CHUNKED_TAG = b"*"


def build_key(prefix: str, *names: str) -> str:
    """Hashes `names`, which may be longer than the host allows a key to be."""
    return f"{prefix}/{hashlib.sha256(json.dumps(names).encode()).hexdigest()}"


def list_keys(prefix: str) -> list[str]:
    """The keys that `build_key` made with `prefix`, without those of chunks."""
    return [key for key in state.context.keys(f"{prefix}/") if "#" not in key]


def read_value(key: str) -> bytes | None:
    return _read_head_and_value(key)[1]


def update_value(key: str, change: Callable[[bytes | None], bytes | None]) -> None:
    """Stores `change(value)`; None deletes. `change` runs again if another task wrote first."""
    for _ in range(MAX_ATTEMPTS):
        head, value = _read_head_and_value(key)
        if _swap_value(key, head, change(value)):
            return
    raise HostError("unavailable", f"other tasks changed state key {key} during each of {MAX_ATTEMPTS} writes")


def _read_head_and_value(key: str) -> tuple[bytes | None, bytes | None]:
    for _ in range(MAX_ATTEMPTS):
        head = state.context.get(key)
        if head is None or head.startswith(_INLINE_TAG):
            return head, head and head[1:]
        chunks = [state.context.get(chunk_key) for chunk_key in json.loads(head[1:])]
        # A missing chunk means that a writer replaced the value after `head` was read.
        if None not in chunks:
            return head, b"".join(filter(None, chunks))
    raise HostError("unavailable", f"other tasks changed state key {key} during each of {MAX_ATTEMPTS} reads")


def _swap_value(key: str, expected_head: bytes | None, value: bytes | None) -> bool:
    # Listed before the swap, these belong to the old value or to writers whose own swap can no longer succeed.
    old_chunk_keys = state.context.keys(f"{key}#")
    new_chunk_keys: list[str] = []
    if value is None:
        head = None
    elif len(value) <= CHUNK_SIZE:
        head = _INLINE_TAG + value
    else:
        generation = os.urandom(8).hex()
        for offset in range(0, len(value), CHUNK_SIZE):
            new_chunk_keys.append(f"{key}#{generation}.{offset}")
            state.context.set(new_chunk_keys[-1], value[offset : offset + CHUNK_SIZE])
        head = _CHUNKED_TAG + json.dumps(new_chunk_keys).encode()
    is_swapped = state.context.compare_and_swap(key, expected_head, head)
    for chunk_key in old_chunk_keys if is_swapped else new_chunk_keys:
        state.context.delete(chunk_key)
    return is_swapped
