/**
 * What the adapter needs from each version of `@a2a-js/sdk`, in Warren's own types. The SDK's objects are typed
 * `Json` and never imported, because most projects do not install it.
 */

import type { Artifact, Json, Message, Metadata, Part } from "../../content.ts";
import type { Task } from "../../task.ts";

export interface AgentMessage {
  id: string;
  parts: Part[];
  metadata?: Metadata;
  extensions?: string[];
}

export interface AgentArtifact extends AgentMessage {
  name?: string;
  description?: string;
}

export interface Status {
  /** As A2A 0.3 spells it, such as `input-required`. */
  state: string;
  message?: AgentMessage;
  /** To merge into the task's metadata. */
  metadata?: Metadata;
}

export type ExecutorEvent =
  | { kind: "message"; message: AgentMessage }
  | { kind: "status"; status: Status }
  | { kind: "chunk"; artifact: AgentArtifact; append: boolean; last: boolean }
  | { kind: "snapshot"; status: Status; artifacts: AgentArtifact[] };

/** The task as the previous turn left it. */
export interface Snapshot {
  state: string;
  question?: Message;
  metadata: Metadata;
  artifacts: Artifact[];
  history: Message[];
}

export interface Codec {
  readEvent(event: Json): ExecutorEvent;
  /** Returns a `RequestContext`. */
  createContext(task: Task, message: Message, snapshot: Snapshot | undefined): Json;
}

/** Returns a `ServerCallContext`. */
export function createCallContext(task: Task, requestedVersion: string): Json {
  const { caller, tenant, activeExtensions } = task;
  return {
    user: { isAuthenticated: caller !== undefined, userName: caller ?? "" },
    tenant,
    requestedVersion,
    requestedExtensions: activeExtensions,
    // The host has already activated each requested extension that the card declares.
    activatedExtensions: activeExtensions,
    addActivatedExtension() {},
    state: new Map(),
  };
}

/** Executors call `Buffer` methods on file contents. */
export function toBuffer(data: Uint8Array | string): Json {
  // The build provides the global to a project that calls `fromExecutor`; a direct reference would add it to all.
  return (Reflect.get(globalThis, "Buffer") as Json).from(data, "base64");
}
