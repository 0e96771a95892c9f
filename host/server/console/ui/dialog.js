// Confirmation dialogs and toasts.

import { renderButton, renderNotice } from "./components.js";
import { h, setChildren } from "./dom.js";
import { getErrorMessage } from "./format.js";

/** @import { Child } from "./dom.js" */

/**
 * Renders a form that ignores submissions while `onSubmit` is pending, and displays its error.
 * @param {Child} content
 * @param {string} submitLabel
 * @param {() => Promise<void>} onSubmit
 * @param {Child} [secondaryButton]
 */
export function renderActionForm(content, submitLabel, onSubmit, secondaryButton) {
  const submitButton = h("button", "button primary", submitLabel);
  const footer = h("footer", secondaryButton ? "row" : "stack", secondaryButton, submitButton);
  const form = h("form", "stack", content, footer);
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (submitButton.ariaDisabled) return;
    // The `disabled` attribute would remove the focus.
    submitButton.ariaDisabled = "true";
    setChildren(submitButton, "Working…");
    form.querySelector("[role=alert]")?.remove();
    await onSubmit().catch((error) =>
      footer.before(renderNotice("danger", `${submitLabel} failed`, getErrorMessage(error))),
    );
    submitButton.ariaDisabled = null;
    setChildren(submitButton, submitLabel);
  });
  return form;
}

/**
 * @param {string} title
 * @param {Child} content
 * @param {string} submitLabel
 * @param {() => Promise<string>} onSubmit Resolves to the toast message.
 */
export function openConfirmDialog(title, content, submitLabel, onSubmit) {
  const dialog = h("dialog", { "aria-label": title, close: () => dialog.remove() });
  const submitAndClose = async () => {
    showToast(await onSubmit());
    dialog.close();
  };
  const closeButton = renderButton("Close", () => dialog.close());
  setChildren(dialog, renderActionForm([h("h2", {}, title), content], submitLabel, submitAndClose, closeButton));
  document.getElementById("app")?.append(dialog);
  dialog.showModal();
}

/** @param {string} text */
function showToast(text) {
  const element = h("div", {}, text);
  document.getElementById("toasts")?.append(element);
  setTimeout(() => element.remove(), 5000);
}
