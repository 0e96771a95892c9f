// One task: its timeline, artifacts, child tasks and logs.

import * as api from "../api.js";
import { buildHref } from "../router.js";
import {
  renderButton,
  renderCard,
  renderDescriptionList,
  renderPageHeader,
  renderPlaceholder,
} from "../ui/components.js";
import { openConfirmDialog } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { abbreviateDigest, abbreviateId, formatBytes, formatCount, renderRelativeTime } from "../ui/format.js";
import { renderArtifacts } from "../ui/parts.js";
import { renderPolledData, triggerRefresh } from "../ui/polling.js";
import { describeState, renderStateBadge } from "../ui/states.js";
import { renderLogTail } from "./logs.js";
import { formatTaskDuration, renderChildTable } from "./tasks.js";
import { addEntries, renderTimeline } from "./timeline.js";

/** @import { ViewContext, TaskDetail } from "../types.js" */

/** @param {ViewContext} viewContext */
export function renderTaskView({ signal, id }) {
  /** @type {import("./timeline.js").Step[]} */
  const steps = [];
  /** @type {TaskDetail | undefined} */
  let detail;
  let cursor = 0;
  // A task may be large, so it is fetched again only if its log has grown, or it or a child is running.
  const loadTask = async () => {
    const previousCursor = cursor;
    for (let hasMore = true; hasMore && !signal.aborted;) {
      const page = await api.getTimeline(id, cursor);
      addEntries(steps, page.entries);
      cursor = page.next;
      hasMore = page.hasMore;
    }
    const isBusy = detail && [detail, ...detail.children].some(({ state }) => describeState(state).isRunning);
    if (!detail || isBusy || cursor > previousCursor) detail = await api.getTask(id);
    return { detail, cursor };
  };
  const logCard = renderCard(
    "Logs",
    renderLogTail(signal, { task: id }, renderPlaceholder("This host holds no lines from this task.")),
  );

  const element = renderPolledData(signal, 1000, loadTask, ({ detail }) => {
    const { agent, skill, state, created, children, task } = detail;
    const { isRunning, isWaiting } = describeState(state);
    const mainColumn = [
      renderCard("Timeline", renderTimeline(steps, created)),
      renderCard(
        "Artifacts",
        task.artifacts?.length ? h("div", "divided", renderArtifacts(task.artifacts)) : renderPlaceholder("None."),
      ),
      children.length > 0 && renderCard("Child tasks", renderChildTable(children)),
    ];
    const subtitle = agent ? `${agent} / ${skill}` : "This task was not routed to an agent.";
    return [
      renderPageHeader(
        [`Task ${abbreviateId(id)}`, renderStateBadge(state)],
        subtitle,
        (isRunning || isWaiting) && renderCancelButton(id),
      ),
      h("div", "columns", h("div", "stack", mainColumn), renderCard("Details", renderDetails(detail))),
    ];
  });
  return [element, logCard];
}

/** @param {string} id */
function renderCancelButton(id) {
  const cancelTask = async () => {
    await api.cancelTask(id);
    triggerRefresh();
    return `Canceled task ${abbreviateId(id)}`;
  };
  const warning = h("p", "muted", "Its agent is stopped, and its caller sees it as canceled. This cannot be undone.");
  return renderButton("Cancel task", () =>
    openConfirmDialog(`Cancel task ${abbreviateId(id)}`, warning, "Cancel task", cancelTask),
  );
}

/** @param {TaskDetail} detail */
function renderDetails(detail) {
  const { id, tenant, agent, version, caller, contextId, parent, created, restarts } = detail;
  const contextHref = buildHref("tasks", { tenant, context: contextId });
  return renderDescriptionList([
    ["ID", h("code", {}, id)],
    ["Context", h("a", { href: contextHref, title: contextId }, h("code", {}, abbreviateId(contextId)))],
    [
      "Parent",
      parent && h("a", { href: buildHref(`tasks/${parent}`, { tenant }) }, h("code", {}, abbreviateId(parent))),
    ],
    ["Agent", agent && h("a", { href: buildHref(`agents/${agent}`, { tenant }) }, agent)],
    ["Version", version && h("code", { title: version }, abbreviateDigest(version))],
    ["Caller", caller || "anonymous"],
    ["Created", renderRelativeTime(created)],
    ["Duration", formatTaskDuration(detail)],
    ["Restarts", restarts > 0 && formatCount(restarts)],
    ["Stored", formatBytes(detail.bytes)],
  ]);
}
