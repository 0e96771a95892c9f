/** Delegation to the agents that the operator granted. A call starts when it is sent, so several can run at once. */

import { Artifact, type Json, lowerReply, Message, type Reply } from "../content.ts";
import type * as wit from "../contract.ts";
import { callHost, checkOptionalText, checkText, Handle } from "../host.ts";

export type TaskState = wit.TaskState;

/** `card` is the whole agent card, in A2A 1.0 form. */
export type Peer = Omit<wit.Peer, "card"> & { card: Json };

export interface SendOptions {
  /** If omitted, the peer routes the message itself. */
  skill?: string;
  /** The peer's task to continue, as when answering its question. It may come from an earlier turn. */
  taskId?: string;
  /** If omitted, a local peer shares this task's context and a remote one starts its own. */
  contextId?: string;
}

export interface Status {
  state: TaskState;
  message: Message | undefined;
}

export type Update =
  ({ kind: "status" } & Status) | { kind: "artifact"; artifact: Artifact; append: boolean; last: boolean };

/** The result of the peer's turn. A bare reply is `completed`, with no task id. */
export interface Report extends Status {
  taskId: string | undefined;
  contextId: string;
  artifacts: Artifact[];
  /** The text of the artifacts, one per line, or else that of the status message. */
  text: string;
}

function liftStatus({ state, message }: wit.Status): Status {
  return { state, message: message ? new Message(message) : undefined };
}

/** One turn of a peer. Iterate over it for updates. A peer that is still running when this turn ends is canceled. */
export class Call {
  /** @internal */
  readonly call: Handle<wit.Call>;

  constructor(call: wit.Call) {
    this.call = new Handle(call);
  }

  *[Symbol.iterator](): Generator<Update> {
    for (let update = this.next(); update; update = this.next()) yield update;
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Update> {
    for (let update = await this.nextAsync(); update; update = await this.nextAsync()) yield update;
  }

  /** As `next`, but other work continues. */
  async nextAsync(): Promise<Update | undefined> {
    await this.call.waitUntilReady();
    return this.next();
  }

  /** As `wait`, but other work continues. */
  async waitAsync(): Promise<Report> {
    while (await this.nextAsync());
    return this.wait();
  }

  /** The next update, or undefined once the peer's turn has ended. */
  next(): Update | undefined {
    const update = callHost(() => this.call.open.next());
    if (!update) return undefined;
    if (update.tag === "status") return { kind: "status", ...liftStatus(update.val) };
    const { artifact, append, lastChunk } = update.val;
    return { kind: "artifact", artifact: new Artifact(artifact), append, last: lastChunk };
  }

  /** Waits for the peer's turn to end. */
  wait(): Report {
    const report = callHost(() => this.call.open.wait());
    const status = liftStatus(report.status);
    const artifacts = report.artifacts.map((artifact) => new Artifact(artifact));
    const texts = artifacts.map((artifact) => artifact.text).filter(Boolean);
    const ids = { taskId: report.taskId ?? undefined, contextId: report.contextId };
    return { ...status, ...ids, artifacts, text: texts.join("\n") || (status.message?.text ?? "") };
  }

  cancel(): void {
    callHost(() => this.call.open.cancel());
  }

  /** Frees the peer's answer, which counts toward `limits.output` until then. It does not cancel the peer. */
  close(): void {
    this.call.close();
  }
}

/** The granted agents that can be reached now. */
export function granted(): Peer[] {
  return callHost(({ agents }) => agents.granted()).map((peer) => ({ ...peer, card: JSON.parse(peer.card) }));
}

/** Starts the turn of a local agent by name, or a remote one by URL. */
export function send(address: string, message: Reply, { skill, taskId, contextId }: SendOptions = {}): Call {
  const request = {
    message: lowerReply(message),
    skill: checkOptionalText(skill),
    taskId: checkOptionalText(taskId),
    contextId: checkOptionalText(contextId),
  };
  return new Call(callHost(({ agents }) => agents.send(checkText(address), request)));
}

/** Waits until `next` would not wait on one of `calls`, and returns that one's index. */
export function ready(calls: Call[]): number {
  return callHost(({ agents }) => agents.ready(calls.map(({ call }) => call.open)));
}

/** Cancels a peer's task by id, such as one left waiting for an answer. */
export function cancelTask(address: string, taskId: string): void {
  callHost(({ agents }) => agents.cancelTask(checkText(address), checkText(taskId)));
}
