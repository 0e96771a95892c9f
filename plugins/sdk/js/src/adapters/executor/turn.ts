/** Runs an executor for one turn, and applies its events to the task. */

import type { Json, Message, Metadata } from "../../content.ts";
import type { OutcomeState } from "../../contract.ts";
import { HostError } from "../../host.ts";
import { failed, Outcome, reply } from "../../outcome.ts";
import * as log from "../../services/log.ts";
import type { Task } from "../../task.ts";
import type { AgentArtifact, Codec, ExecutorEvent, Snapshot, Status } from "./codec.ts";
import { EventBus } from "./event-bus.ts";

/** An `AgentExecutor` of `@a2a-js/sdk`. */
export interface Executor {
  execute(requestContext: Json, eventBus: Json): Promise<void>;
  cancelTask(taskId: string, eventBus: Json): Promise<void>;
}

/**
 * How long `execute` may run after its final event. The client sees that event only when the turn ends, so an
 * executor that waits for an out-of-band answer to it would otherwise wait until `limits.turn`.
 */
const RETURN_TIMEOUT_MS = 5000;

const INTERRUPTED_STATES = ["input-required", "auth-required"];
const TERMINAL_STATES = ["completed", "failed", "rejected"];

interface SavedStatus {
  state: string;
  hasQuestion: boolean;
  metadata: Metadata;
}

export class Turn {
  private readonly task: Task;
  private readonly codec: Codec;
  private snapshot: Snapshot | undefined;
  private metadata: Metadata = {};
  /** The snapshot's artifacts as `fingerprintArtifact` gives them, from before the executor could change them. */
  private restoredArtifacts = new Set<string>();
  private outcome: Outcome | undefined;
  private timer: ReturnType<typeof setTimeout> | undefined;
  private onTimeout: () => void = () => {};
  private hasEnded = false;

  constructor(task: Task, codec: Codec) {
    this.task = task;
    this.codec = codec;
  }

  private get isTerminal(): boolean {
    return this.outcome !== undefined && !INTERRUPTED_STATES.includes(this.outcome.state);
  }

  async run(executor: Executor, message: Message): Promise<Outcome> {
    this.restoreSnapshot(message);
    const context = this.codec.createContext(this.task, message, this.snapshot);
    const timeout = new Promise<void>((resolve) => {
      this.onTimeout = () => {
        log.warn(`execute() was abandoned: it did not return within ${RETURN_TIMEOUT_MS} ms of its final event`);
        resolve();
      };
    });
    try {
      await Promise.race([executor.execute(context, new EventBus((event) => this.consumeEvent(event))), timeout]);
    } catch (error) {
      // As in the SDK's own server, a terminal state is final.
      if (!this.isTerminal) throw error;
      log.error(`execute() threw after its final event: ${error}`);
    } finally {
      this.hasEnded = true;
      clearTimeout(this.timer);
    }
    if (!this.outcome) {
      return failed("the executor returned without publishing a message, or a terminal or interrupted state");
    }
    if (!this.isTerminal) {
      const hasQuestion = this.outcome.message !== undefined;
      this.task.save({ state: this.outcome.state, hasQuestion, metadata: this.metadata } satisfies SavedStatus);
    }
    return this.outcome;
  }

  private restoreSnapshot(message: Message): void {
    const saved = this.task.load<SavedStatus>();
    if (!saved) return;
    // A message that arrived during the previous turn precedes that turn's question in the host's history.
    const history = [...this.task.history().filter(({ id }) => id !== message.id), message];
    const question = saved.hasQuestion ? history.findLast(({ role }) => role === "agent") : undefined;
    this.snapshot = {
      state: saved.state,
      question,
      metadata: saved.metadata,
      artifacts: this.task.artifacts(),
      history,
    };
    this.metadata = { ...saved.metadata };
    this.restoredArtifacts = new Set(this.snapshot.artifacts.map(fingerprintArtifact));
  }

  private consumeEvent(published: Json): void {
    if (this.hasEnded) return;
    if (this.isTerminal) {
      log.warn(`dropped a ${published.kind} event that the executor published after its final event`);
      return;
    }
    const event = this.codec.readEvent(published);
    if (event.kind === "chunk") this.emitChunk(event.artifact, event.append, event.last);
    else if (event.kind === "status") this.applyStatus(event.status);
    else if (event.kind === "snapshot") this.applySnapshot(event);
    else this.setOutcome(reply(event.message.parts.length > 0 ? event.message : { ...event.message, parts: "" }));
  }

  private applySnapshot({ status, artifacts }: ExecutorEvent & { kind: "snapshot" }): void {
    for (const artifact of artifacts) {
      if (!this.restoredArtifacts.has(fingerprintArtifact(artifact))) this.emitChunk(artifact, false, true);
    }
    this.applyStatus(status);
    // Publishing the previous turn's status again is not a final event.
    if (status.state === this.snapshot?.state && status.message?.id === this.snapshot.question?.id) {
      clearTimeout(this.timer);
    }
  }

  private applyStatus({ state, message, metadata }: Status): void {
    Object.assign(this.metadata, metadata);
    // The host requires at least one part.
    const content = message?.parts.length ? message : undefined;
    if (TERMINAL_STATES.includes(state) || INTERRUPTED_STATES.includes(state)) {
      this.setOutcome(new Outcome(state as OutcomeState, content));
    } else if (state === "canceled") {
      // Only a client can cancel a task.
      this.setOutcome(failed(content ?? "the executor canceled the task"));
    } else {
      this.setOutcome(undefined);
      this.task.working(content);
    }
  }

  private setOutcome(outcome: Outcome | undefined): void {
    this.outcome = outcome;
    clearTimeout(this.timer);
    if (outcome) this.timer = setTimeout(this.onTimeout, RETURN_TIMEOUT_MS);
  }

  private emitChunk({ parts, ...fields }: AgentArtifact, append: boolean, last: boolean): void {
    try {
      // A chunk that only opens or closes an artifact may have no parts.
      this.task.artifact(parts.length > 0 ? parts : "", { ...fields, append, last });
    } catch (error) {
      if (!append || !(error instanceof HostError) || error.code !== "not-found") throw error;
      // The SDK accepts `append` on an artifact's first chunk.
      this.emitChunk({ parts, ...fields }, false, last);
    }
  }
}

function fingerprintArtifact({ id, name, description, parts, metadata, extensions = [] }: AgentArtifact): string {
  const contents = parts.map((part) => [
    [part.text, part.raw?.join(), part.url, part.data],
    [part.mediaType, part.filename, part.metadata ?? {}],
  ]);
  return JSON.stringify([id, name, description, contents, metadata ?? {}, extensions]);
}
