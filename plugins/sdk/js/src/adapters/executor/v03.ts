/** The codec for `@a2a-js/sdk` 0.3. */

import type { Artifact, Json, Message, Part } from "../../content.ts";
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

export function readEvent(event: Json): ExecutorEvent {
  switch (event.kind) {
    case "artifact-update":
      return { kind: "chunk", artifact: readArtifact(event.artifact), append: !!event.append, last: !!event.lastChunk };
    case "status-update":
      return { kind: "status", status: readStatus(event) };
    case "task":
      return { kind: "snapshot", status: readStatus(event), artifacts: (event.artifacts ?? []).map(readArtifact) };
    case "message":
      return { kind: "message", message: readMessage(event) };
    default:
      throw new TypeError(`event.kind must be message, task, status-update or artifact-update, not ${event.kind}`);
  }
}

export function createContext(task: Task, message: Message, snapshot: Snapshot | undefined): Json {
  const ids = { taskId: task.id, contextId: task.contextId };
  const writeMessage = ({ id, role, parts, metadata, extensions, referenceTaskIds }: Message): Json => ({
    ...ids,
    kind: "message",
    messageId: id,
    role,
    parts: parts.map(writePart),
    metadata,
    extensions,
    referenceTaskIds,
  });
  return {
    ...ids,
    userMessage: writeMessage(message),
    context: createCallContext(task, "0.3"),
    task: snapshot && {
      kind: "task",
      id: ids.taskId,
      contextId: ids.contextId,
      status: { state: snapshot.state, message: snapshot.question && writeMessage(snapshot.question) },
      artifacts: snapshot.artifacts.map(writeArtifact),
      history: snapshot.history.map(writeMessage),
      metadata: snapshot.metadata,
    },
  };
}

function readPart({ kind, text, data, file, metadata }: Json): Part {
  if (kind === "text") return { text, metadata };
  if (kind === "data") return { data, metadata };
  if (kind !== "file") throw new TypeError(`part.kind must be text, data or file, not ${kind}`);
  const content = file.bytes === undefined ? { url: file.uri } : { raw: toBuffer(file.bytes) };
  return { ...content, mediaType: file.mimeType, filename: file.name, metadata };
}

function readMessage({ messageId, parts = [], metadata, extensions }: Json): AgentMessage {
  return { id: messageId, parts: parts.map(readPart), metadata, extensions };
}

function readArtifact(artifact: Json): AgentArtifact {
  return { ...readMessage(artifact), id: artifact.artifactId, name: artifact.name, description: artifact.description };
}

function readStatus({ status, metadata }: Json): Status {
  return { state: status.state, message: status.message && readMessage(status.message), metadata };
}

function writePart({ text, raw, url, data, mediaType, filename, metadata }: Part): Json {
  if (text !== undefined) return { kind: "text", text, metadata };
  if (data === undefined) {
    const content = raw ? { bytes: toBuffer(raw).toString("base64") } : { uri: url };
    return { kind: "file", file: { ...content, mimeType: mediaType, name: filename }, metadata };
  }
  if (typeof data === "object" && data !== null && !Array.isArray(data)) return { kind: "data", data, metadata };
  // A 0.3 data part holds only an object. The host wraps other values for 0.3 clients in the same way.
  return { kind: "data", data: { value: data }, metadata: { ...metadata, data_part_compat: true } };
}

function writeArtifact({ id, name, description, parts, metadata, extensions }: Artifact): Json {
  return { artifactId: id, name, description, parts: parts.map(writePart), metadata, extensions };
}
