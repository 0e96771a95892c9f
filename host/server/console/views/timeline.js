// A task's log as steps, with consecutive chunks of an artifact merged into one step.

import { h } from "../ui/dom.js";
import { formatCount, formatElapsed, formatQuantity, formatTime } from "../ui/format.js";
import { renderParts } from "../ui/parts.js";
import { describeState } from "../ui/states.js";

/** @import { TimelineEntry, Part } from "../types.js" */
/** @typedef {{ title: string, variant: string, timestamp?: string, parts?: Part[], artifact?: string, chunks?: number }} Step */

/** A longer timeline is truncated in the middle. */
const MAX_STEPS_PER_END = 100;

/**
 * @param {Step[]} steps
 * @param {TimelineEntry[]} entries
 */
export function addEntries(steps, entries) {
  for (const { received, status, artifact: chunk } of entries) {
    const lastStep = steps.at(-1);
    if (received) {
      steps.push({ title: "Message from the caller", variant: "neutral", parts: received.message.parts });
    } else if (status) {
      const { text, variant } = describeState(status.state);
      steps.push({ title: text, variant, timestamp: status.timestamp, parts: status.message?.parts });
    } else if (lastStep?.chunks && lastStep.artifact === chunk?.artifact.artifactId) {
      lastStep.chunks += 1;
    } else if (chunk) {
      const { artifactId, name } = chunk.artifact;
      steps.push({
        title: name ? `Artifact: ${name}` : "Artifact",
        variant: "neutral",
        artifact: artifactId,
        chunks: 1,
      });
    }
  }
}

/**
 * @param {Step[]} steps
 * @param {string} created
 */
export function renderTimeline(steps, created) {
  const omittedCount = steps.length - 2 * MAX_STEPS_PER_END;
  const ellipsisStep = { title: `${formatCount(omittedCount)} more steps`, variant: "neutral" };
  const visibleSteps = omittedCount > 1 ? steps.toSpliced(MAX_STEPS_PER_END, omittedCount, ellipsisStep) : steps;
  /** @param {Step} step */
  const renderStep = ({ title, variant, timestamp, parts, chunks = 0 }) => {
    const annotation = timestamp
      ? `${formatTime(timestamp)} · +${formatElapsed(created, timestamp)}`
      : chunks > 1 && formatQuantity(chunks, "chunk");
    const header = h("div", "row space-between", h("strong", {}, title), h("span", "muted small", annotation));
    return h("li", `stack dense ${variant}`, header, parts && renderParts(parts));
  };
  return h("ol", "timeline padded", visibleSteps.map(renderStep));
}
