// A tenant's agents, and its load errors.

import * as api from "../api.js";
import { buildHref } from "../router.js";
import {
  renderAvatar,
  renderBadge,
  renderChips,
  renderEmptyState,
  renderNotice,
  renderPageHeader,
  renderStats,
  renderTable,
} from "../ui/components.js";
import { h } from "../ui/dom.js";
import { abbreviateDigest, formatBytes, formatCount, renderRelativeTime } from "../ui/format.js";
import { renderPolledData } from "../ui/polling.js";
import { renderDeployButton } from "./deploy.js";

/** @import { Agent, Overview, ViewContext, LoadProblem } from "../types.js" */

const MAX_VISIBLE_SKILLS = 3;

/** @param {LoadProblem} problem */
export const renderProblem = ({ subject, message }) => renderNotice("danger", `Cannot load ${subject}`, message);

/** @param {Agent} agent */
export const renderAgentBadge = ({ ungranted }) =>
  ungranted.length ? renderBadge("warning", "Lacks grants") : renderBadge("success", "Serving");

/** @param {ViewContext} viewContext */
export function renderAgentsView({ signal, tenant }) {
  const subtitle = ["Messages to ", h("code", {}, api.getPublicUrl(tenant.path)), " are routed among these by skill."];
  /** @param {Overview} overview */
  const renderOverview = ({ tenants, problems }) => {
    const { agents, load } = tenants.find(({ name }) => name === tenant.name) ?? { ...tenant, agents: [] };
    const hint = "Deploy a plugin here, or copy its .wasm file into the served directory.";
    return [
      problems.filter((problem) => (problem.tenant ?? tenant.name) === tenant.name).map(renderProblem),
      renderStats([
        ["Agents", formatCount(agents.length)],
        ["Running turns", formatCount(load.running)],
        ["Queued turns", formatCount(load.queued)],
        ["Sandbox memory", formatBytes(load.memory)],
      ]),
      h("div", "card", agents.length ? renderAgentTable(agents) : renderEmptyState("agents", "No agents yet", hint)),
    ];
  };
  return [
    renderPageHeader("Agents", subtitle, renderDeployButton(tenant.name)),
    renderPolledData(signal, 2000, api.getOverview, renderOverview),
  ];
}

/** @param {Agent} agent */
function renderAgentCell({ name, card }) {
  const link = h("a", { class: "row-link", href: buildHref(`agents/${name}`) }, card.name);
  const nameLabel = card.name.toLowerCase() !== name.toLowerCase() && h("code", "muted", name);
  const text = h("div", {}, h("div", "row", link, nameLabel), h("p", "muted small clamped", card.description));
  return h("div", "with-avatar", renderAvatar(name), text);
}

/** @param {Agent} agent */
function renderSkillChips({ card: { skills } }) {
  const overflowLabels = skills.length > MAX_VISIBLE_SKILLS ? [`+${skills.length - MAX_VISIBLE_SKILLS}`] : [];
  return renderChips([...skills.slice(0, MAX_VISIBLE_SKILLS).map(({ id }) => id), ...overflowLabels]);
}

/** @param {Agent[]} agents */
const renderAgentTable = (agents) =>
  renderTable(agents, [
    ["Agent", renderAgentCell, "wide"],
    ["Skills", renderSkillChips],
    ["Status", renderAgentBadge],
    ["Version", ({ version }) => h("code", {}, abbreviateDigest(version))],
    ["Deployed", ({ deployment }) => h("span", "muted", renderRelativeTime(deployment.at)), "end"],
  ]);
