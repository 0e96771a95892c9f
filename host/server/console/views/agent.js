// One agent: its skills, versions, grants and limits.

import * as api from "../api.js";
import { buildHref } from "../router.js";
import {
  renderCard,
  renderChips,
  renderDescriptionList,
  renderPageHeader,
  renderPlaceholder,
} from "../ui/components.js";
import { h } from "../ui/dom.js";
import { formatBytes, formatDuration } from "../ui/format.js";
import { renderPolledData } from "../ui/polling.js";
import { renderAgentBadge, renderProblem } from "./agents.js";
import { renderDeployButton, renderVersionTable } from "./deploy.js";

/** @import { Agent, ViewContext, Skill } from "../types.js" */

/** @param {ViewContext} viewContext */
export function renderAgentView({ signal, overview, tenant, id }) {
  const loadAgent = async () => {
    const { tenants, problems } = await api.getOverview(tenant.name);
    const agent = tenants[0]?.agents.find(({ name }) => name === id);
    if (!agent) throw new Error(`Tenant ${tenant.name} has no agent ${id}.`);
    // The history of a shared plugin file belongs to the default tenant, so this tenant cannot roll it back.
    const history =
      agent.deployment.tenant === tenant.name ? await api.getDeploymentHistory(tenant.name, agent.plugin) : null;
    const agentProblems = problems.filter(({ subject }) => subject.split("/").at(-1) === `${agent.plugin}.wasm`);
    return { agent, history, problems: agentProblems };
  };
  const links = overview.role === "operator" && [
    h("a", { class: "button", href: buildHref("tasks", { agent: id }) }, "Tasks"),
    h("a", { class: "button", href: buildHref("playground", { agent: id }) }, "Try in playground"),
  ];
  return renderPolledData(signal, 3000, loadAgent, ({ agent, history, problems }) => {
    const sharedPluginNotice = renderPlaceholder(
      "This plugin is a file that tenants share. Deploy a version to give this tenant its own.",
    );
    const mainColumn = [
      renderCard("Skills", h("ul", "divided", agent.card.skills.map(renderSkill))),
      renderCard("Versions", history ? renderVersionTable(tenant.name, agent.plugin, history) : sharedPluginNotice),
    ];
    const sideColumn = [
      renderCard("Details", renderDetails(agent)),
      renderCard("Grants", renderGrants(tenant.name, agent)),
      renderCard("Limits per turn", renderLimits(agent)),
    ];
    return [
      renderPageHeader(
        [agent.card.name, renderAgentBadge(agent)],
        agent.card.description,
        links,
        renderDeployButton(tenant.name, agent.plugin),
      ),
      problems.map(renderProblem),
      h("div", "columns", h("div", "stack", mainColumn), h("div", "stack", sideColumn)),
    ];
  });
}

/** @param {Skill} skill */
const renderSkill = ({ id, name, description, tags, examples, scopes }) =>
  h(
    "li",
    "stack dense",
    h("div", "row space-between", h("div", "row", h("h3", {}, name), h("code", "muted", id)), renderChips(tags)),
    h("p", {}, description),
    examples.length > 0 && h("p", "muted small", examples.map((example) => `“${example}”`).join(" · ")),
    scopes.length > 0 && h("div", "row muted small", "Needs the scopes", renderChips(scopes)),
  );

/** @param {Agent} agent */
const renderDetails = ({ path, plugin, size, resumable, card }) =>
  renderDescriptionList([
    ["Card", h("a", { href: api.getPublicUrl(`${path}/.well-known/agent-card.json`), target: "_blank" }, path)],
    ["Plugin", `${plugin}.wasm, ${formatBytes(size)}`],
    ["Input modes", renderChips(card.inputModes)],
    ["Output modes", renderChips(card.outputModes)],
    ["After a crash", resumable ? "Tasks resume" : "Running tasks fail"],
  ]);

/**
 * @param {string} tenant
 * @param {Agent} agent
 */
function renderGrants(tenant, { name, grants, ungranted }) {
  const nonEmptyGrants = Object.entries(grants).filter(([, names]) => names.length);
  const lines = [`[tenants.${tenant}.agents.${name}]`, ...ungranted.map(({ line }) => line)];
  const hint = h("p", {}, "The plugin requests more capabilities. To grant them, add to warren.toml:");
  return h(
    "div",
    "divided",
    nonEmptyGrants.length
      ? renderDescriptionList(
          nonEmptyGrants.map(([kind, names]) => [kind.charAt(0).toUpperCase() + kind.slice(1), renderChips(names)]),
        )
      : renderPlaceholder("None. It can reach no network, file, model, tool or other agent."),
    ungranted.length > 0 && h("div", "stack dense", hint, h("pre", {}, lines.join("\n"))),
  );
}

/** @param {Agent} agent */
const renderLimits = ({ limits }) =>
  renderDescriptionList([
    ["Memory", formatBytes(limits.memory)],
    ["CPU time", formatDuration(limits.cpuSeconds * 1000)],
    ["Wall time", formatDuration(limits.turnSeconds * 1000)],
    ["Output", formatBytes(limits.output)],
    ["Log", formatBytes(limits.log)],
  ]);
