// A live tail of the plugins' logs.

import * as api from "../api.js";
import { buildHref, createFilterSetter } from "../router.js";
import { renderEmptyState, renderNotice, renderPageHeader, renderPlaceholder, renderSelect } from "../ui/components.js";
import { h, setChildren, updateWithAutoScroll } from "../ui/dom.js";
import { abbreviateId, formatTime, getErrorMessage } from "../ui/format.js";
import { startPolling } from "../ui/polling.js";
import { renderAgentFilter } from "./tasks.js";

const MAX_LINES = 1000;
const LEVEL_VARIANTS = { debug: "neutral", info: "info", warn: "warning", error: "danger" };

/** @type {[string, string][]} */
const LEVEL_OPTIONS = [
  ["", "All levels"],
  ["info", "Info and above"],
  ["warn", "Warnings and errors"],
  ["error", "Errors"],
];

/** @param {import("../types.js").ViewContext} viewContext */
export function renderLogsView(viewContext) {
  const { agent, level } = viewContext.query;
  const levelFilter = renderSelect("Level", LEVEL_OPTIONS, level ?? "", createFilterSetter("level"));
  const emptyState = renderEmptyState(
    "logs",
    "No lines yet",
    "What agents log or print on this host appears here as it happens.",
  );
  return [
    renderPageHeader(
      "Logs",
      "The latest lines from this host's sandboxes.",
      renderAgentFilter(viewContext),
      levelFilter,
    ),
    h("div", "card", renderLogTail(viewContext.signal, { tenant: viewContext.tenant.name, agent, level }, emptyState)),
  ];
}

/**
 * @param {AbortSignal} signal
 * @param {import("../router.js").Query} filters
 * @param {HTMLElement} emptyState
 */
export function renderLogTail(signal, filters, emptyState) {
  const list = h("div", { class: "log", role: "log", tabindex: 0, "aria-label": "Log lines" });
  const statusElement = h("div", {}, renderPlaceholder("Loading…"));
  const element = h("div", {}, statusElement);
  /** @param {import("../types.js").LogLine} line */
  const renderLine = ({ at, level, agent, task, text }) => {
    const source = !filters.task && [
      task && h("a", { href: buildHref(`tasks/${task}`) }, abbreviateId(task)),
      h("span", "muted", agent),
    ];
    const timeElement = h("time", { class: "muted", datetime: at, title: at }, formatTime(at));
    return h("div", LEVEL_VARIANTS[level], timeElement, h("span", "level", level), source, h("span", "text", text));
  };
  let after = "";
  startPolling(signal, 1000, async () => {
    try {
      const { lines, cursor } = await api.getLogs({ ...filters, after, limit: MAX_LINES });
      after = cursor;
      if (lines.length && !list.isConnected) element.append(list);
      updateWithAutoScroll(list, () => {
        list.append(...lines.map(renderLine));
        while (list.childElementCount > MAX_LINES) list.firstChild?.remove();
      });
      setChildren(statusElement, !list.hasChildNodes() && emptyState);
    } catch (error) {
      setChildren(
        statusElement,
        h("div", "padded", renderNotice("warning", "New lines cannot be read", getErrorMessage(error))),
      );
    }
  });
  return element;
}
