// Polling, and re-rendering that preserves focus and text selection.

import { renderButton, renderEmptyState, renderNotice, renderSkeleton } from "./components.js";
import { h, setChildren } from "./dom.js";
import { getErrorMessage } from "./format.js";

const refreshEvents = new EventTarget();

/** Wakes every polling loop immediately. */
export const triggerRefresh = () => void refreshEvents.dispatchEvent(new Event("change"));

/**
 * Calls `callback` repeatedly until `signal` aborts. Calls never overlap, and pause while the tab is hidden.
 * @param {AbortSignal} signal
 * @param {number} intervalMs
 * @param {() => Promise<void>} callback
 */
export async function startPolling(signal, intervalMs, callback) {
  let wake = () => {};
  refreshEvents.addEventListener("change", () => wake(), { signal });
  document.addEventListener("visibilitychange", () => wake(), { signal });
  while (!signal.aborted) {
    const wakeup = new Promise((resolve) => {
      wake = () => resolve(undefined);
    });
    await callback();
    const timer = document.hidden ? undefined : setTimeout(wake, intervalMs);
    await wakeup;
    clearTimeout(timer);
  }
}

/**
 * Polls `load`, and calls `render` whenever the result changes. After an error the last result stays visible.
 * @template Data
 * @param {AbortSignal} signal
 * @param {number} intervalMs
 * @param {() => Promise<Data>} load
 * @param {(data: Data) => import("./dom.js").Child} render
 */
export function renderPolledData(signal, intervalMs, load, render) {
  const element = h("div", "stack", renderSkeleton());
  const errorElement = h("div");
  let renderedJson = "";
  startPolling(signal, intervalMs, async () => {
    try {
      const data = await load();
      const json = JSON.stringify(data);
      errorElement.remove();
      if (json === renderedJson || containsSelection(element)) return;
      updatePreservingFocus(element, () => setChildren(element, render(data)));
      renderedJson = json;
    } catch (error) {
      const message = getErrorMessage(error);
      if (errorElement.isConnected && errorElement.dataset.message === message) return;
      errorElement.dataset.message = message;
      const errorCard = h(
        "div",
        "card",
        renderEmptyState("alert", "This could not be loaded", message, renderButton("Try again", triggerRefresh)),
      );
      setChildren(errorElement, renderedJson ? renderNotice("danger", "This may be out of date", message) : errorCard);
      if (renderedJson) element.prepend(errorElement);
      else setChildren(element, errorElement);
    }
  });
  return element;
}

/**
 * Re-rendering would clear the user's text selection.
 * @param {Element} element
 */
function containsSelection(element) {
  const selection = getSelection();
  return selection?.isCollapsed === false && element.contains(selection.anchorNode);
}

/**
 * Runs `update`, then focuses the control that replaced the focused one.
 * @param {Element} element
 * @param {() => void} update
 */
export function updatePreservingFocus(element, update) {
  /** @param {Element} control */
  const getControlKey = (control) => control.getAttribute("href") ?? control.ariaLabel ?? control.textContent;
  const focused = element.contains(document.activeElement) && document.activeElement;
  update();
  if (!focused || focused === document.activeElement) return;
  const replacement = [...element.querySelectorAll(focused.tagName)].find(
    (candidate) => getControlKey(candidate) === getControlKey(focused),
  );
  if (replacement instanceof HTMLElement) replacement.focus({ preventScroll: true });
}
