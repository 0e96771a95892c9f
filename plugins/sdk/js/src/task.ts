import {
  Artifact,
  type Content,
  decodeJson,
  encodeJson,
  type Json,
  lowerParts,
  lowerReply,
  Message,
  type Metadata,
  parseOptionalJson,
  type Reply,
  stringifyOptionalJson,
} from "./content.ts";
import { callHost, checkOptionalText, checkText, clampU32, scheduler } from "./host.ts";

const RECEIVE_INTERVAL_MS = 50;

export interface ArtifactOptions {
  /** Unique in the task. If omitted, the host chooses. */
  id?: string;
  name?: string;
  description?: string;
  metadata?: Metadata;
  extensions?: string[];
  /** Adds a chunk to the artifact with this id, which must exist. */
  append?: boolean;
  /** False says that more chunks will follow. */
  last?: boolean;
  /** Saved in the same write as the chunk, so a restarted turn neither repeats nor skips it. */
  save?: Json;
}

/**
 * One text artifact, sent as draft chunks that `finish` replaces with a single part. Many clients put a separator
 * between parts, or keep only the last chunk.
 */
export interface TextStream {
  write(delta: string): void;
  /** Replaces the draft with the whole text and returns the artifact's id. */
  finish(): string;
}

/** One artifact, sent in chunks. */
export interface Stream {
  write(chunk: Content): void;
  /** Writes the last chunk and returns the artifact's id. */
  finish(chunk?: Content): string;
}

/** The task that this turn works on. Output is committed, then sent to clients, in order. */
export class Task {
  get id(): string {
    return callHost(({ task }) => task.id());
  }

  get contextId(): string {
    return callHost(({ task }) => task.contextId());
  }

  /** The id of the skill that the task was routed to. */
  get skill(): string {
    return callHost(({ task }) => task.skill());
  }

  get tenant(): string {
    return callHost(({ task }) => task.tenant());
  }

  /** Who is calling, or undefined for an anonymous caller. */
  get caller(): string | undefined {
    return callHost(({ task }) => task.caller()) ?? undefined;
  }

  get scopes(): string[] {
    return callHost(({ task }) => task.scopes());
  }

  /** The `metadata` of the request that carried this turn's message. */
  get requestMetadata(): Metadata {
    return parseOptionalJson(callHost(({ task }) => task.requestMetadata())) ?? {};
  }

  /** The media types that the client accepts; empty if it named none. */
  get acceptedOutputModes(): string[] {
    return callHost(({ task }) => task.acceptedOutputModes());
  }

  /** URIs of this agent's extensions that the client activated. */
  get activeExtensions(): string[] {
    return callHost(({ task }) => task.activeExtensions());
  }

  /** How many times this turn has been restarted after a crash. */
  get restarts(): number {
    return callHost(({ task }) => task.restarts());
  }

  /** The conversation so far, oldest first, this turn's message included; at most the newest `limit`. */
  history(limit?: number): Message[] {
    return callHost(({ task }) => task.history(limit === undefined ? null : clampU32(limit))).map(
      (item) => new Message(item),
    );
  }

  /** The artifacts so far, with their chunks joined. */
  artifacts(): Artifact[] {
    return callHost(({ task }) => task.artifacts()).map((item) => new Artifact(item));
  }

  /** The next message that the client sent while this turn was running, waiting up to `waitMs` for one. */
  receive(waitMs = 0): Message | undefined {
    const message = callHost(({ task }) => task.receive(clampU32(waitMs)));
    return message ? new Message(message) : undefined;
  }

  /** As `receive`, but other work continues. */
  async receiveAsync(waitMs = 0): Promise<Message | undefined> {
    // The contract has no pollable for messages, so this polls.
    for (let remainingMs = clampU32(waitMs); ; remainingMs -= RECEIVE_INTERVAL_MS) {
      const message = this.receive();
      if (message || remainingMs <= 0) return message;
      await scheduler.sleep(Math.min(remainingMs, RECEIVE_INTERVAL_MS));
    }
  }

  /** Reports that the task is working, with progress for the client if given. */
  working(progress?: Reply): void {
    callHost(({ task }) => task.working(progress === undefined ? null : lowerReply(progress)));
  }

  /** Adds an artifact, or replaces the one with its id, and returns the id. */
  artifact(content: Content, options: ArtifactOptions = {}): string {
    const artifact = {
      id: checkText(options.id ?? ""),
      name: checkOptionalText(options.name),
      description: checkOptionalText(options.description),
      parts: lowerParts(content),
      metadata: stringifyOptionalJson(options.metadata),
      extensions: options.extensions?.map(checkText) ?? [],
    };
    const checkpoint = options.save === undefined ? null : encodeJson(options.save);
    return callHost(({ task }) =>
      task.emit(artifact, Boolean(options.append), Boolean(options.last ?? true), checkpoint),
    );
  }

  /** Starts an artifact that is written in chunks. */
  stream(options: Omit<ArtifactOptions, "append" | "last" | "save"> = {}): Stream {
    let id: string | undefined;
    const emitChunk = (chunk: Content, last: boolean): string => {
      id = this.artifact(chunk, id === undefined ? { ...options, last } : { id, append: true, last });
      return id;
    };
    return { write: (chunk) => void emitChunk(chunk, false), finish: (chunk = "") => emitChunk(chunk, true) };
  }

  /** Starts a text artifact that is written in deltas, such as a model's tokens. */
  streamText(options: Pick<ArtifactOptions, "id" | "name"> = {}): TextStream {
    const metadata = { warren: { draft: true } };
    let id = options.id ?? "";
    let text = "";
    return {
      write: (delta) => {
        id = this.artifact(delta, { ...options, id, metadata, append: text !== "", last: false });
        text += delta;
      },
      finish: () => this.artifact(text, { ...options, id }),
    };
  }

  /** Replaces the saved state, which later turns, restarts and the cancel handler read with `load`. */
  save(state: Json): void {
    callHost(({ task }) => task.checkpoint(encodeJson(state)));
  }

  load<T = Json>(): T | undefined {
    return decodeJson(callHost(({ task }) => task.saved()));
  }

  /** Waits until the task, its output and its saved state are durable. */
  flush(): void {
    callHost(({ task }) => task.flush());
  }
}
