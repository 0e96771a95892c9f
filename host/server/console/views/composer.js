// The playground's message input.

import { parseJson } from "../api.js";
import { h, setChildren } from "../ui/dom.js";
import { getErrorMessage } from "../ui/format.js";

/** @import { Part } from "../types.js" */

/**
 * @param {(part: Part) => void} onSend
 * @param {() => void} onStop
 */
export function createComposer(onSend, onStop) {
  const input = h("textarea", { "aria-label": "Message", required: true, rows: 2 });
  const partTypeOptions = [h("option", { value: "text" }, "Text"), h("option", { value: "data" }, "JSON data")];
  const partTypeSelect = h("select", { "aria-label": "Send as" }, partTypeOptions);
  const actionButton = h("button", { type: "button", class: "button primary" });
  const hint = h("span", "muted small", "Enter sends, Shift+Enter adds a line.");
  const element = h(
    "div",
    "composer",
    input,
    h("div", "row space-between", hint, h("div", "row", partTypeSelect, actionButton)),
  );
  let isBusy = false;

  function submitMessage() {
    input.setCustomValidity("");
    if (isBusy || !input.reportValidity()) return;
    try {
      onSend(partTypeSelect.value === "data" ? { data: parseJson(input.value) } : { text: input.value });
      input.value = "";
      input.focus();
    } catch (error) {
      input.setCustomValidity(`Invalid JSON: ${getErrorMessage(error)}`);
      input.reportValidity();
    }
  }

  actionButton.addEventListener("click", () => (isBusy ? onStop() : submitMessage()));
  input.addEventListener("input", () => input.setCustomValidity(""));
  input.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    submitMessage();
  });

  return {
    element,
    /** @param {"idle" | "busy" | "awaitingInput"} mode */
    setMode(mode) {
      isBusy = mode === "busy";
      input.placeholder = mode === "awaitingInput" ? "Answer the agent's question" : "Write a message";
      setChildren(actionButton, { idle: "Send", busy: "Stop", awaitingInput: "Answer" }[mode]);
    },
    /** @param {string} example */
    insertExample(example) {
      input.value = example;
      partTypeSelect.value = example.startsWith("{") ? "data" : "text";
      input.focus();
    },
  };
}
