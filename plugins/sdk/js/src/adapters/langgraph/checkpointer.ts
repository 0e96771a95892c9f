/** LangGraph's checkpointer interface, on `state.context`. */

import { Buffer } from "node:buffer";
import type { RunnableConfig } from "@langchain/core/runnables";
import { sha256 } from "@langchain/core/utils/hash";
import {
  BaseCheckpointSaver,
  type Checkpoint,
  type CheckpointListOptions,
  type CheckpointMetadata,
  type CheckpointPendingWrite,
  type CheckpointTuple,
  compareWritesSortKeys,
  type DeltaChannelHistory,
  getCheckpointId,
  type PendingWrite,
  WRITES_IDX_MAP,
} from "@langchain/langgraph-checkpoint";
import type { Json } from "../../content.ts";
import { listKeys, readValue, updateValue } from "./chunked-state.ts";
import {
  addCheckpoint,
  addWrites,
  getNamespace,
  type Namespace,
  type Serialized,
  type StoredCheckpoint,
  type Thread,
} from "./thread.ts";

const KEY_PREFIX = "langgraph/";

/**
 * Stores threads in `state.context`, so each is private to its caller and context, and is deleted with it. Only the
 * latest checkpoint of a thread is retained, with the ancestors that a `DeltaChannel` needs.
 */
export class Checkpointer extends BaseCheckpointSaver {
  /** Set on a copy that reads one version of one thread many times. */
  private cachedThread: Thread | undefined;

  override async getTuple(config: RunnableConfig): Promise<CheckpointTuple | undefined> {
    const [threadId, name] = getAddress(config);
    const namespace = getNamespace(this.cachedThread ?? readThread(threadId), name);
    const checkpointId = getCheckpointId(config);
    const stored = namespace.checkpoints.findLast(({ id }) => !checkpointId || id === checkpointId);
    if (checkpointId && !stored) {
      // Given undefined, LangGraph would run the graph from an empty state.
      throw new Error(`thread "${threadId}" has no checkpoint ${checkpointId}: only its latest is retained`);
    }
    return stored && this.buildTuple(threadId, namespace, stored);
  }

  override async *list(config: RunnableConfig, options: CheckpointListOptions = {}): AsyncGenerator<CheckpointTuple> {
    const { thread_id: threadId, checkpoint_ns: name, checkpoint_id: checkpointId } = config.configurable ?? {};
    const beforeId = options.before && getCheckpointId(options.before);
    const expected = Object.entries(options.filter ?? {});
    let remaining = options.limit ?? Number.POSITIVE_INFINITY;
    for (const key of threadId === undefined ? listKeys(KEY_PREFIX) : [buildKey(threadId)]) {
      const thread = decodeThread("", readValue(key));
      for (const namespace of thread.namespaces.filter((item) => name === undefined || item.name === name)) {
        for (const stored of namespace.checkpoints.toReversed()) {
          if (remaining <= 0) return;
          if ((checkpointId && stored.id !== checkpointId) || (beforeId && stored.id >= beforeId)) continue;
          const tuple = await this.buildTuple(thread.id, namespace, stored);
          if (!expected.every(([field, value]) => Reflect.get(tuple.metadata ?? {}, field) === value)) continue;
          remaining--;
          yield tuple;
        }
      }
    }
  }

  override async put(
    config: RunnableConfig,
    checkpoint: Checkpoint,
    metadata: CheckpointMetadata,
  ): Promise<RunnableConfig> {
    const [threadId, name] = getAddress(config);
    const countedChannels = Object.keys(metadata.counters_since_delta_snapshot ?? {});
    const stored: StoredCheckpoint = {
      id: checkpoint.id,
      checkpoint: await this.serialize(checkpoint),
      metadata: await this.serialize(metadata),
      parents: metadata.parents ?? {},
      deltaChannels: countedChannels.filter((channel) => channel in checkpoint.channel_versions),
    };
    const { channel_values: values } = checkpoint;
    const valueChannels = Object.keys(values).filter((channel) => values[channel] !== undefined);
    updateThread(threadId, (thread) => addCheckpoint(thread, name, getCheckpointId(config), stored, valueChannels));
    return buildConfig(threadId, name, checkpoint.id);
  }

  override async putWrites(
    config: RunnableConfig,
    writes: PendingWrite[],
    taskId: string,
    taskPath = "",
  ): Promise<void> {
    const [threadId, name] = getAddress(config);
    const stored = await Promise.all(
      writes.map(async ([channel, value], index) => ({
        checkpointId: getCheckpointId(config),
        taskPath,
        taskId,
        index: Object.hasOwn(WRITES_IDX_MAP, channel) ? (WRITES_IDX_MAP[channel] as number) : index,
        channel,
        value: await this.serialize(value),
      })),
    );
    updateThread(threadId, (thread) => addWrites(thread, name, stored));
  }

  override async deleteThread(threadId: string): Promise<void> {
    updateValue(buildKey(threadId), () => undefined);
  }

  override getDeltaChannelHistory(options: {
    config: RunnableConfig;
    channels: string[];
  }): Promise<Record<string, DeltaChannelHistory>> {
    // The base class calls `getTuple` for each ancestor.
    const reader = new Checkpointer(this.serde);
    reader.cachedThread = readThread(getAddress(options.config)[0]);
    return super.getDeltaChannelHistory.call(reader, options);
  }

  private async buildTuple(threadId: string, namespace: Namespace, stored: StoredCheckpoint): Promise<CheckpointTuple> {
    const parent = namespace.checkpoints[namespace.checkpoints.indexOf(stored) - 1];
    const writes = namespace.writes
      .filter(({ checkpointId }) => checkpointId === stored.id)
      .sort((a, b) => compareWritesSortKeys([a.taskPath, a.taskId, a.index], [b.taskPath, b.taskId, b.index]))
      .map(async (write): Promise<CheckpointPendingWrite> => {
        return [write.taskId, write.channel, await this.deserialize(write.value)];
      });
    return {
      config: buildConfig(threadId, namespace.name, stored.id),
      pendingWrites: await Promise.all(writes),
      checkpoint: await this.deserialize(stored.checkpoint),
      metadata: await this.deserialize(stored.metadata),
      parentConfig: parent && buildConfig(threadId, namespace.name, parent.id),
    };
  }

  private async serialize(value: unknown): Promise<Serialized> {
    const [type, data] = await this.serde.dumpsTyped(value);
    return [type, type === "json" ? new TextDecoder().decode(data) : Buffer.from(data).toString("base64")];
  }

  private deserialize([type, data]: Serialized): Promise<Json> {
    return this.serde.loadsTyped(type, type === "json" ? data : new Uint8Array(Buffer.from(data, "base64")));
  }
}

function getAddress({ configurable }: RunnableConfig): [threadId: string, name: string] {
  if (configurable?.thread_id === undefined) throw new TypeError("config.configurable.thread_id is required");
  return [String(configurable.thread_id), configurable.checkpoint_ns ?? ""];
}

function buildConfig(threadId: string, name: string, checkpointId: string): RunnableConfig {
  return { configurable: { thread_id: threadId, checkpoint_ns: name, checkpoint_id: checkpointId } };
}

/** Hashes `threadId`, which may be longer than the host allows a key to be. */
function buildKey(threadId: string): string {
  return KEY_PREFIX + sha256(String(threadId));
}

function decodeThread(threadId: string, value: string | undefined): Thread {
  return value === undefined ? { id: threadId, namespaces: [] } : JSON.parse(value);
}

function readThread(threadId: string): Thread {
  return decodeThread(threadId, readValue(buildKey(threadId)));
}

function updateThread(threadId: string, change: (thread: Thread) => void): void {
  updateValue(buildKey(threadId), (value) => {
    const thread = decodeThread(threadId, value);
    change(thread);
    return JSON.stringify(thread);
  });
}
