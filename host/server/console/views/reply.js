// Accumulates the stream events of one playground turn, and renders them.

import { buildHref } from "../router.js";
import { renderBadge, renderNotice } from "../ui/components.js";
import { h } from "../ui/dom.js";
import { renderArtifacts, renderParts } from "../ui/parts.js";
import { describeState, renderStateBadge } from "../ui/states.js";

/** @import { Artifact, ArtifactChunk, Message, Part, StreamEvent, Task } from "../types.js" */

/** @param {Part[]} parts */
const getPlainText = (parts) => parts.every(({ text }) => text !== undefined) && parts.map(({ text }) => text).join("");

export class Reply {
  /** @type {Task | undefined} */
  task;
  /** @type {Message | undefined} A reply with no task. */
  message;
  /** @type {Map<string, Artifact>} */
  artifacts = new Map();
  errorMessage = "";

  /** @param {boolean} isFollowUp If true, the task snapshot's artifacts are skipped: earlier turns rendered them. */
  constructor(isFollowUp) {
    this.isFollowUp = isFollowUp;
  }

  /** @param {StreamEvent} event */
  applyEvent({ task, message, statusUpdate, artifactUpdate }) {
    this.task = task ?? this.task;
    this.message = message ?? this.message;
    if (statusUpdate && this.task) this.task.status = statusUpdate.status;
    if (artifactUpdate) this.addChunk(artifactUpdate);
    if (!this.isFollowUp) for (const artifact of task?.artifacts ?? []) this.addChunk({ artifact });
  }

  /** @param {ArtifactChunk} chunk */
  addChunk({ artifact, append }) {
    const existingArtifact = append && this.artifacts.get(artifact.artifactId);
    if (existingArtifact) for (const part of artifact.parts) existingArtifact.parts.push(part);
    else this.artifacts.set(artifact.artifactId, artifact);
  }

  get state() {
    return this.task && describeState(this.task.status.state);
  }

  render() {
    const { task, errorMessage } = this;
    const errorNotice =
      errorMessage &&
      renderNotice("danger", task ? "The stream was interrupted" : "The message was rejected", errorMessage);
    if (errorNotice && !task) return errorNotice;
    const messageParts = (this.message ?? task?.status.message)?.parts;
    const artifacts = [...this.artifacts.values()];
    // Many agents repeat the streamed artifact in their final status message.
    const text = messageParts && getPlainText(messageParts);
    const isDuplicate = Boolean(text) && artifacts.some(({ parts }) => getPlainText(parts) === text);
    const progressBadge = this.message ? renderBadge("success", "Replied") : renderBadge("info", "Sending");
    const header = h(
      "div",
      "row space-between",
      h(
        "div",
        "row",
        h("strong", {}, task?.metadata?.warren.agent),
        task ? renderStateBadge(task.status.state) : progressBadge,
      ),
      task && h("a", { class: "small", href: buildHref(`tasks/${task.id}`) }, "View task"),
    );
    return h(
      "div",
      "agent-reply stack dense",
      header,
      renderArtifacts(artifacts),
      messageParts && !isDuplicate && renderParts(messageParts),
      errorNotice,
    );
  }
}
