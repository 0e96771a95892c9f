/** The stored form of a LangGraph thread, and which of its checkpoints are retained. */

/** A serializer's type name, and its output: text for the type `json`, else base64. */
export type Serialized = [type: string, data: string];

export interface StoredCheckpoint {
  id: string;
  checkpoint: Serialized;
  metadata: Serialized;
  /** By namespace, the checkpoint from which each enclosing graph called this one. */
  parents: Record<string, string>;
  /** Delta channels with no value in this checkpoint: LangGraph rebuilds them from its ancestors' writes. */
  deltaChannels: string[];
}

export interface StoredWrite {
  checkpointId: string;
  taskPath: string;
  taskId: string;
  index: number;
  channel: string;
  value: Serialized;
}

export interface Namespace {
  name: string;
  /** Oldest first. Each is the parent of the next. */
  checkpoints: StoredCheckpoint[];
  writes: StoredWrite[];
}

export interface Thread {
  id: string;
  namespaces: Namespace[];
}

export function getNamespace(thread: Thread, name: string): Namespace {
  let namespace = thread.namespaces.find((candidate) => candidate.name === name);
  if (!namespace) {
    namespace = { name, checkpoints: [], writes: [] };
    thread.namespaces.push(namespace);
  }
  return namespace;
}

/** Makes `checkpoint` the latest of namespace `name`, and drops all that is not needed to resume from it. */
export function addCheckpoint(
  thread: Thread,
  name: string,
  parentId: string | undefined,
  checkpoint: StoredCheckpoint,
  valueChannels: string[],
): void {
  const namespace = getNamespace(thread, name);
  const ancestors = namespace.checkpoints;
  const latestId = ancestors.at(-1)?.id;
  if (latestId === checkpoint.id) {
    ancestors.pop();
  } else if (latestId !== undefined && latestId !== parentId) {
    throw new Error(
      `checkpoint ${parentId} is no longer the latest of thread ${JSON.stringify(thread.id)}: ` +
        "another task ran the graph on this thread concurrently",
    );
  }
  const candidates = new Set([...checkpoint.deltaChannels, ...(ancestors.at(-1)?.deltaChannels ?? [])]);
  let required = [...candidates].filter((channel) => !valueChannels.includes(channel));
  let oldest = { ...checkpoint, deltaChannels: required };
  const retained = [oldest];
  for (const ancestor of ancestors.toReversed()) {
    if (required.length === 0) break;
    oldest = ancestor;
    retained.push(ancestor);
    required = required.filter((channel) => ancestor.deltaChannels.includes(channel));
  }
  namespace.checkpoints = retained.reverse();
  // Ids increase, and LangGraph may store a checkpoint's writes before the checkpoint itself.
  namespace.writes = namespace.writes.filter((write) => write.checkpointId >= oldest.id);
  thread.namespaces = thread.namespaces.filter((other) => !isFinishedCall(other, name, checkpoint.id));
}

export function addWrites(thread: Thread, name: string, writes: StoredWrite[]): void {
  const namespace = getNamespace(thread, name);
  const buildKey = ({ checkpointId, taskId, index }: StoredWrite): string => `${checkpointId}/${taskId}/${index}`;
  const stored = new Map(namespace.writes.map((write) => [buildKey(write), write]));
  for (const write of writes) {
    // A negative index marks an error, an interrupt or a resume value, which replaces the previous one.
    if (write.index < 0 || !stored.has(buildKey(write))) stored.set(buildKey(write), write);
  }
  namespace.writes = [...stored.values()];
}

/** Each call of a subgraph has its own `node:task_id` namespace, which is unreachable after the caller's step. */
function isFinishedCall(namespace: Namespace, callerName: string, callerCheckpointId: string): boolean {
  const calledFrom = namespace.checkpoints.at(-1)?.parents[callerName];
  return namespace.name.includes(":") && calledFrom !== undefined && calledFrom < callerCheckpointId;
}
