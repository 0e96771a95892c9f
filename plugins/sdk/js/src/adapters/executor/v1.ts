/** The codec for `@a2a-js/sdk` 1.x. */

import type { Artifact, Json, Message, Metadata, Part } from "../../content.ts";
import type { Task } from "../../task.ts";
import {
  type AgentArtifact,
  type AgentMessage,
  createCallContext,
  type ExecutorEvent,
  type Snapshot,
  type Status,
  toBuffer,
} from "./codec.ts";

/** Indexed by the `TaskState` enum. */
const STATES = [
  "unknown",
  "submitted",
  "working",
  "completed",
  "failed",
  "canceled",
  "input-required",
  "rejected",
  "auth-required",
];
const ROLES = { user: 1, agent: 2 };
const CONTENT_CASES = ["text", "raw", "url", "data"] as const;

export function readEvent({ kind, data }: Json): ExecutorEvent {
  switch (kind) {
    case "artifactUpdate":
      return { kind: "chunk", artifact: readArtifact(data.artifact), append: !!data.append, last: !!data.lastChunk };
    case "statusUpdate":
      return { kind: "status", status: readStatus(data) };
    case "task":
      return { kind: "snapshot", status: readStatus(data), artifacts: (data.artifacts ?? []).map(readArtifact) };
    case "message":
      return { kind: "message", message: readMessage(data) };
    default:
      throw new TypeError(`event.kind must be message, task, statusUpdate or artifactUpdate, not ${kind}`);
  }
}

export function createContext(task: Task, message: Message, snapshot: Snapshot | undefined): Json {
  const ids = { taskId: task.id, contextId: task.contextId };
  const writeMessage = ({ id, role, parts, metadata, extensions, referenceTaskIds }: Message): Json => ({
    ...ids,
    messageId: id,
    role: ROLES[role],
    parts: parts.map(writePart),
    metadata,
    extensions,
    referenceTaskIds,
  });
  const userMessage = writeMessage(message);
  const configuration = { acceptedOutputModes: task.acceptedOutputModes, returnImmediately: false };
  return {
    ...ids,
    userMessage,
    request: { tenant: task.tenant, message: userMessage, configuration, metadata: task.requestMetadata },
    context: createCallContext(task, "1.0"),
    task: snapshot && {
      id: ids.taskId,
      contextId: ids.contextId,
      status: { state: STATES.indexOf(snapshot.state), message: snapshot.question && writeMessage(snapshot.question) },
      artifacts: snapshot.artifacts.map(writeArtifact),
      history: snapshot.history.map(writeMessage),
      metadata: snapshot.metadata,
    },
  };
}

/** The SDK's types require `metadata`, so executors pass `{}` for none. */
function readMetadata(metadata: Metadata | undefined): Metadata | undefined {
  return metadata && Object.keys(metadata).length > 0 ? metadata : undefined;
}

function readPart({ content, mediaType, filename, metadata }: Json): Part {
  if (!CONTENT_CASES.includes(content?.$case)) {
    throw new TypeError(`part.content.$case must be one of ${CONTENT_CASES.join(", ")}, not ${content?.$case}`);
  }
  return {
    [content.$case]: content.value ?? null,
    mediaType: mediaType || undefined,
    filename: filename || undefined,
    metadata: readMetadata(metadata),
  };
}

function readMessage({ messageId, parts = [], metadata, extensions }: Json): AgentMessage {
  return { id: messageId, parts: parts.map(readPart), metadata: readMetadata(metadata), extensions };
}

function readArtifact(artifact: Json): AgentArtifact {
  const { artifactId, name, description } = artifact;
  return { ...readMessage(artifact), id: artifactId, name: name || undefined, description: description || undefined };
}

function readStatus({ status, metadata }: Json): Status {
  const state = STATES[status?.state ?? 0];
  if (!state) throw new TypeError(`status.state must be a TaskState, not ${status.state}`);
  return { state, message: status?.message && readMessage(status.message), metadata };
}

function writePart(part: Part): Json {
  const $case = CONTENT_CASES.find((name) => part[name] !== undefined) ?? "data";
  const content = { $case, value: part.raw ? toBuffer(part.raw) : part[$case] };
  return { content, mediaType: part.mediaType ?? "", filename: part.filename ?? "", metadata: part.metadata };
}

function writeArtifact({ id, name = "", description = "", parts, metadata, extensions }: Artifact): Json {
  return { artifactId: id, name, description, parts: parts.map(writePart), metadata, extensions };
}
