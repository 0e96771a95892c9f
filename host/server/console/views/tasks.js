// A tenant's tasks, most recently changed first.

import * as api from "../api.js";
import { buildHref, createFilterSetter } from "../router.js";
import { renderEmptyState, renderPageHeader, renderSelect, renderTable } from "../ui/components.js";
import { h } from "../ui/dom.js";
import { abbreviateId, formatElapsed, formatQuantity, renderRelativeTime } from "../ui/format.js";
import { renderPolledData } from "../ui/polling.js";
import { describeState, renderStateBadge, STATES } from "../ui/states.js";

/** @import { ViewContext, TaskPage, TaskSummary } from "../types.js" */

/** @param {ViewContext} viewContext */
export function renderAgentFilter({ tenant, query }) {
  /** @type {[string, string][]} */
  const agents = tenant.agents.map(({ name }) => [name, name]);
  return renderSelect("Agent", [["", "All agents"], ...agents], query.agent ?? "", createFilterSetter("agent"));
}

/** @param {ViewContext} viewContext */
export function renderTasksView(viewContext) {
  const { agent, state, context, page } = viewContext.query;
  /** @type {[string, string][]} */
  const states = Object.entries(STATES).map(([label, [text]]) => [label, text]);
  const stateFilter = renderSelect("State", [["", "All states"], ...states], state ?? "", createFilterSetter("state"));
  const clearFiltersLink = h("a", { class: "button", href: buildHref("tasks") }, "Show all tasks");
  const loadPage = () => api.listTasks({ tenant: viewContext.tenant.name, agent, state, context, pageToken: page });

  /** @type {(label: string, page: string | null) => HTMLElement} */
  const renderPageLink = (label, page) =>
    h("a", { class: "button", href: buildHref("tasks", { ...viewContext.query, page }) }, label);
  /** @param {TaskPage} taskPage */
  const renderPage = ({ tasks, total, nextPageToken }) => {
    if (!tasks.length) {
      const playgroundLink = h("a", { class: "button", href: buildHref("playground") }, "Open the playground");
      const emptyState =
        agent || state || context || page
          ? renderEmptyState("tasks", "No tasks match", "New ones that do will appear here.", clearFiltersLink)
          : renderEmptyState(
              "tasks",
              "No tasks yet",
              "They appear here as soon as an agent gets a message.",
              playgroundLink,
            );
      return h("div", "card", emptyState);
    }
    const pagination = h(
      "div",
      "row",
      page && renderPageLink("Newest", null),
      nextPageToken && renderPageLink("Older", nextPageToken),
    );
    return [
      h("div", "card", renderTaskTable(tasks)),
      h("div", "row space-between", h("span", "muted", formatQuantity(total, "task")), pagination),
    ];
  };
  const subtitle = context ? ["In the context ", h("code", {}, context), "."] : "Every caller's tasks, as they happen.";
  return [
    renderPageHeader("Tasks", subtitle, renderAgentFilter(viewContext), stateFilter),
    renderPolledData(viewContext.signal, 1500, loadPage, renderPage),
  ];
}

/** @param {TaskSummary} task */
export const formatTaskDuration = ({ state, created, updated }) =>
  !describeState(state).isRunning && formatElapsed(created, updated);

/** @param {TaskSummary} task */
const renderTaskLink = ({ id, tenant }) =>
  h("a", { class: "row-link", href: buildHref(`tasks/${id}`, { tenant }) }, h("code", {}, abbreviateId(id)));

/** @param {TaskSummary} task */
const renderRouteCell = ({ agent, skill }) => [agent, h("span", "muted", agent ? ` / ${skill}` : "Not routed")];

/** @param {TaskSummary[]} tasks */
const renderTaskTable = (tasks) =>
  renderTable(tasks, [
    ["Task", (task) => [renderTaskLink(task), task.parent && h("span", "muted small", " delegated")]],
    ["State", ({ state }) => renderStateBadge(state)],
    ["Agent and skill", renderRouteCell],
    ["Caller", ({ caller }) => caller || h("span", "muted", "anonymous")],
    ["Duration", formatTaskDuration, "end"],
    ["Updated", ({ updated }) => h("span", "muted", renderRelativeTime(updated)), "end"],
  ]);

/** @param {TaskSummary[]} children */
export const renderChildTable = (children) =>
  renderTable(children, [
    ["Task", renderTaskLink],
    ["State", ({ state }) => renderStateBadge(state)],
    ["Agent and skill", renderRouteCell, "wide"],
    ["Duration", formatTaskDuration, "end"],
  ]);
