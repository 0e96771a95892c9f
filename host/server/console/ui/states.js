// Task states, identified by admin API label or A2A 1.0 enum name.

import { renderBadge } from "./components.js";

/** @type {Record<string, [text: string, variant: import("./components.js").Variant]>} */
export const STATES = {
  submitted: ["Submitted", "info"],
  working: ["Working", "info"],
  "input-required": ["Needs input", "warning"],
  "auth-required": ["Needs authorization", "warning"],
  completed: ["Completed", "success"],
  failed: ["Failed", "danger"],
  rejected: ["Rejected", "danger"],
  canceled: ["Canceled", "neutral"],
};

/** @param {string} state */
export function describeState(state) {
  const label = state.replace("TASK_STATE_", "").toLowerCase().replace("_", "-");
  const [text, variant] = STATES[label] ?? [label, "neutral"];
  return { text, variant, isRunning: variant === "info", isWaiting: variant === "warning" };
}

/** @param {string} state */
export function renderStateBadge(state) {
  const { variant, text } = describeState(state);
  return renderBadge(variant, text);
}
