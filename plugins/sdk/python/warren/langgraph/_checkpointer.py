"""LangGraph's checkpointer interface, on `state.context`."""

import copy
import itertools
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from typing import Any, cast

import ormsgpack
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    DeltaChannelHistory,
    get_checkpoint_id,
    get_checkpoint_metadata,
)

from .._chunked_state import build_key, list_keys, read_value, update_value
from ._thread import StoredCheckpoint, StoredWrite, Thread, add_checkpoint, add_writes, get_namespace

_KEY_PREFIX = "langgraph"


class Checkpointer(BaseCheckpointSaver[int]):
    """Stores threads in `state.context`, so each is private to its caller and context, and is deleted with it.

    Only the latest checkpoint of a thread is retained, with the ancestors that a `DeltaChannel` needs.
    """

    #: Set on a copy that reads one version of one thread many times.
    _cached_thread: Thread | None = None

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        thread_id, name = _get_address(config)
        thread = self._cached_thread or _read_thread(thread_id)
        ids = [checkpoint["id"] for checkpoint in get_namespace(thread, name)["checkpoints"]]
        checkpoint_id = get_checkpoint_id(config)
        if not checkpoint_id:
            return self._build_tuple(thread, name, len(ids) - 1) if ids else None
        if checkpoint_id not in ids:
            # Given None, LangGraph would run the graph from an empty state.
            raise LookupError(f"thread {thread_id!r} has no checkpoint {checkpoint_id}: only its latest is retained")
        return self._build_tuple(thread, name, ids.index(checkpoint_id))

    def list(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> Iterator[CheckpointTuple]:
        selector = config["configurable"] if config else {}
        keys = [build_key(_KEY_PREFIX, str(selector["thread_id"]))] if config else list_keys(_KEY_PREFIX)
        before_id = get_checkpoint_id(before) if before else None
        candidates = (
            self._build_tuple(thread, name, index)
            for thread in (_decode_thread("", read_value(key)) for key in keys)
            for name, namespace in thread["namespaces"].items()
            if selector.get("checkpoint_ns") in (None, name)
            for index, checkpoint in reversed([*enumerate(namespace["checkpoints"])])
            if selector.get("checkpoint_id") in (None, checkpoint["id"])
            if not before_id or checkpoint["id"] < before_id
        )
        expected = (filter or {}).items()
        matches = (item for item in candidates if all(item.metadata.get(key) == value for key, value in expected))
        return itertools.islice(matches, limit)

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        thread_id, name = _get_address(config)
        counters = metadata.get("counters_since_delta_snapshot") or {}
        stored: StoredCheckpoint = {
            "id": checkpoint["id"],
            "checkpoint": self.serde.dumps_typed(checkpoint),
            "metadata": self.serde.dumps_typed(get_checkpoint_metadata(config, metadata)),
            "parents": metadata.get("parents", {}),
            "delta_channels": [channel for channel in counters if channel in checkpoint["channel_versions"]],
        }
        parent_id, value_channels = get_checkpoint_id(config), set(checkpoint["channel_values"])
        _update_thread(thread_id, lambda thread: add_checkpoint(thread, name, parent_id, stored, value_channels))
        return _build_config(thread_id, name, checkpoint["id"])

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        thread_id, name = _get_address(config)
        stored = [
            StoredWrite(
                checkpoint_id=config["configurable"]["checkpoint_id"],
                task_path=task_path,
                task_id=task_id,
                index=WRITES_IDX_MAP.get(channel, index),
                channel=channel,
                value=self.serde.dumps_typed(value),
            )
            for index, (channel, value) in enumerate(writes)
        ]
        _update_thread(thread_id, lambda thread: add_writes(thread, name, stored))

    def delete_thread(self, thread_id: str) -> None:
        update_value(build_key(_KEY_PREFIX, str(thread_id)), lambda _: None)

    def get_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        # The base class calls `get_tuple` for each ancestor.
        reader = copy.copy(self)
        reader._cached_thread = _read_thread(_get_address(config)[0])
        return BaseCheckpointSaver.get_delta_channel_history(reader, config=config, channels=channels)

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self.get_tuple(config)

    async def alist(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> AsyncIterator[CheckpointTuple]:
        for item in self.list(config, filter=filter, before=before, limit=limit):
            yield item

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        return self.put(config, checkpoint, metadata, new_versions)

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        self.put_writes(config, writes, task_id, task_path)

    async def adelete_thread(self, thread_id: str) -> None:
        self.delete_thread(thread_id)

    async def aget_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        return self.get_delta_channel_history(config=config, channels=channels)

    def _build_tuple(self, thread: Thread, name: str, index: int) -> CheckpointTuple:
        namespace = get_namespace(thread, name)
        stored = namespace["checkpoints"][index]
        writes = [write for write in namespace["writes"] if write["checkpoint_id"] == stored["id"]]
        writes.sort(key=lambda write: (write["task_path"], write["task_id"], write["index"]))
        return CheckpointTuple(
            _build_config(thread["id"], name, stored["id"]),
            self._deserialize(stored["checkpoint"]),
            self._deserialize(stored["metadata"]),
            _build_config(thread["id"], name, namespace["checkpoints"][index - 1]["id"]) if index > 0 else None,
            [(write["task_id"], write["channel"], self._deserialize(write["value"])) for write in writes],
        )

    def _deserialize(self, serialized: tuple[str, bytes]) -> Any:
        # MessagePack returns a tuple as a list.
        return self.serde.loads_typed((serialized[0], serialized[1]))


def _get_address(config: RunnableConfig) -> tuple[str, str]:
    return str(config["configurable"]["thread_id"]), config["configurable"].get("checkpoint_ns", "")


def _build_config(thread_id: str, name: str, checkpoint_id: str) -> RunnableConfig:
    return {"configurable": {"thread_id": thread_id, "checkpoint_ns": name, "checkpoint_id": checkpoint_id}}


def _decode_thread(thread_id: str, value: bytes | None) -> Thread:
    return {"id": thread_id, "namespaces": {}} if value is None else cast(Thread, ormsgpack.unpackb(value))


def _read_thread(thread_id: str) -> Thread:
    return _decode_thread(thread_id, read_value(build_key(_KEY_PREFIX, thread_id)))


def _update_thread(thread_id: str, change: Callable[[Thread], None]) -> None:
    def change_value(value: bytes | None) -> bytes:
        thread = _decode_thread(thread_id, value)
        change(thread)
        return ormsgpack.packb(thread)

    update_value(build_key(_KEY_PREFIX, thread_id), change_value)
