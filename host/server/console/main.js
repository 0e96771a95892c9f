// Entry point: renders the view for the current hash route.

import * as api from "./api.js";
import { buildHref, getCurrentRoute } from "./router.js";
import { createShell, restoreTheme } from "./shell.js";
import { renderButton, renderEmptyState } from "./ui/components.js";
import { h, setChildren } from "./ui/dom.js";
import { getErrorMessage, refreshRelativeTimes } from "./ui/format.js";
import { updatePreservingFocus } from "./ui/polling.js";
import { renderAgentView } from "./views/agent.js";
import { renderAgentsView } from "./views/agents.js";
import { renderLogsView } from "./views/logs.js";
import { renderPlaygroundView } from "./views/playground.js";
import { renderSignInView } from "./views/sign-in.js";
import { renderTaskView } from "./views/task.js";
import { renderTasksView } from "./views/tasks.js";
import { renderUsageView } from "./views/usage.js";

/** @type {Map<string, (context: import("./types.js").ViewContext) => import("./ui/dom.js").Child>} */
const VIEWS = new Map([
  ["agents", (context) => (context.id ? renderAgentView(context) : renderAgentsView(context))],
  ["playground", renderPlaygroundView],
  ["tasks", (context) => (context.id ? renderTaskView(context) : renderTasksView(context))],
  ["logs", renderLogsView],
  ["usage", renderUsageView],
]);

const app = /** @type {HTMLElement} */ (document.getElementById("app"));
const shell = createShell();
let viewController = new AbortController();
let currentPage = "";

/** @param {AbortSignal} signal */
async function renderCurrentView(signal) {
  const { view, id, query } = getCurrentRoute();
  const overview = await api.getOverview();
  signal.throwIfAborted();
  const { tenants } = overview;
  const tenant = query.tenant
    ? tenants.find(({ name }) => name === query.tenant)
    : (tenants.find(({ name, agents }) => name === "default" && agents.length) ??
      tenants.find(({ agents }) => agents.length) ??
      tenants[0]);
  if (tenant && !query.tenant)
    history.replaceState(null, "", buildHref(id ? `${view}/${id}` : view, { ...query, tenant: tenant.name }));
  shell.updateSidebar(overview, tenant?.name ?? "", view);
  const renderView = VIEWS.get(view);
  if (renderView && tenant) return renderView({ signal, overview, tenant, id, query });
  const homeLink = h("a", { class: "button", href: "#/agents" }, "Go to agents");
  return renderEmptyState("alert", "Not found", `There is no such ${tenant ? "page" : "tenant"}.`, homeLink);
}

async function navigate() {
  viewController.abort();
  viewController = new AbortController();
  const { signal } = viewController;
  if (!api.session.isOpen()) {
    currentPage = "";
    document.title = "Sign in · Warren";
    setChildren(shell.main);
    setChildren(app, renderSignInView(navigate));
    app.querySelector("input")?.focus();
    return;
  }
  const content = await renderCurrentView(signal).catch((error) =>
    renderEmptyState("alert", "This could not be loaded", getErrorMessage(error), renderButton("Try again", navigate)),
  );
  if (signal.aborted) return;
  if (!shell.element.isConnected) setChildren(app, shell.element);
  app.querySelector("dialog")?.remove();
  updatePreservingFocus(shell.main, () => setChildren(shell.main, content));
  document.title = `${shell.main.querySelector("h1")?.textContent ?? "Console"} · Warren`;

  // Changing a filter or the tenant keeps the focus on that control.
  const page = `${getCurrentRoute().view}/${getCurrentRoute().id}`;
  if (page !== currentPage) {
    scrollTo(0, 0);
    (shell.main.querySelector("textarea") ?? shell.main).focus({ preventScroll: true });
  }
  currentPage = page;
}

restoreTheme();
addEventListener("hashchange", navigate);
api.session.events.addEventListener("end", navigate);
setInterval(refreshRelativeTimes, 15_000);
navigate();
