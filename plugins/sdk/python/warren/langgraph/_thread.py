"""The stored form of a LangGraph thread, and which of its checkpoints are retained."""

from typing import TypeAlias, TypedDict

#: A serializer's type name and bytes.
Serialized: TypeAlias = tuple[str, bytes]


class StoredCheckpoint(TypedDict):
    id: str
    checkpoint: Serialized
    metadata: Serialized
    #: By namespace, the checkpoint from which each enclosing graph called this one.
    parents: dict[str, str]
    #: Delta channels with no value in this checkpoint: LangGraph rebuilds them from its ancestors' writes.
    delta_channels: list[str]


class StoredWrite(TypedDict):
    checkpoint_id: str
    task_path: str
    task_id: str
    index: int
    channel: str
    value: Serialized


class Namespace(TypedDict):
    #: Oldest first. Each is the parent of the next.
    checkpoints: list[StoredCheckpoint]
    writes: list[StoredWrite]


class Thread(TypedDict):
    id: str
    namespaces: dict[str, Namespace]


def get_namespace(thread: Thread, name: str) -> Namespace:
    return thread["namespaces"].setdefault(name, {"checkpoints": [], "writes": []})


def add_checkpoint(
    thread: Thread, name: str, parent_id: str | None, checkpoint: StoredCheckpoint, value_channels: set[str]
) -> None:
    """Makes `checkpoint` the latest of namespace `name`, and drops all that is not needed to resume from it."""
    namespace = get_namespace(thread, name)
    ancestors = namespace["checkpoints"]
    if ancestors and ancestors[-1]["id"] == checkpoint["id"]:
        ancestors.pop()
    elif ancestors and ancestors[-1]["id"] != parent_id:
        raise RuntimeError(
            f"checkpoint {parent_id} is no longer the latest of thread {thread['id']!r}: "
            "another task ran the graph on this thread concurrently"
        )
    required = set(checkpoint["delta_channels"]).union(ancestors[-1]["delta_channels"] if ancestors else ())
    required -= value_channels
    retained: list[StoredCheckpoint] = [{**checkpoint, "delta_channels": sorted(required)}]
    while required and ancestors:
        retained.append(ancestors.pop())
        required &= set(retained[-1]["delta_channels"])
    namespace["checkpoints"] = retained[::-1]
    # Ids increase, and LangGraph may store a checkpoint's writes before the checkpoint itself.
    namespace["writes"] = [write for write in namespace["writes"] if write["checkpoint_id"] >= retained[-1]["id"]]
    thread["namespaces"] = {
        other_name: other
        for other_name, other in thread["namespaces"].items()
        if not _is_finished_call(other_name, other, name, checkpoint["id"])
    }


def add_writes(thread: Thread, name: str, writes: list[StoredWrite]) -> None:
    namespace = get_namespace(thread, name)
    stored = {(write["checkpoint_id"], write["task_id"], write["index"]): write for write in namespace["writes"]}
    for write in writes:
        key = (write["checkpoint_id"], write["task_id"], write["index"])
        # A negative index marks an error, an interrupt or a resume value, which replaces the previous one.
        if write["index"] < 0 or key not in stored:
            stored[key] = write
    namespace["writes"] = list(stored.values())


def _is_finished_call(name: str, namespace: Namespace, caller_name: str, caller_checkpoint_id: str) -> bool:
    """Each call of a subgraph has its own `node:task_id` namespace, which is unreachable after the caller's step."""
    if ":" not in name or not namespace["checkpoints"]:
        return False
    return namespace["checkpoints"][-1]["parents"].get(caller_name, caller_checkpoint_id) < caller_checkpoint_id
