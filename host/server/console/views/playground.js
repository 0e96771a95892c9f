// A conversation with a tenant's agents, beside the route that each message took.

import * as api from "../api.js";
import { buildHref, createFilterSetter } from "../router.js";
import {
  renderButton,
  renderCard,
  renderEmptyState,
  renderNotice,
  renderPageHeader,
  renderSelect,
} from "../ui/components.js";
import { h, setChildren, updateWithAutoScroll } from "../ui/dom.js";
import { getErrorMessage } from "../ui/format.js";
import { renderParts } from "../ui/parts.js";
import { updatePreservingFocus } from "../ui/polling.js";
import { createComposer } from "./composer.js";
import { Reply } from "./reply.js";
import { renderRoute } from "./route.js";

/** @import { RouteExplanation, Message, Part, ViewContext } from "../types.js" */

const MAX_VISIBLE_EXAMPLES = 3;

/** @param {ViewContext} viewContext */
export function renderPlaygroundView({ signal, tenant, query }) {
  const subtitle = "Talk to agents as the operator. These tasks are real, and count toward the tenant's usage.";
  if (!tenant.agents.length) {
    const agentsLink = h("a", { class: "button", href: buildHref("agents") }, "Go to agents");
    return [
      renderPageHeader("Playground", subtitle),
      h("div", "card", renderEmptyState("playground", "No agents yet", "Deploy one first.", agentsLink)),
    ];
  }
  const agent = tenant.agents.find(({ name }) => name === query.agent);
  const basePath = (agent ?? tenant).path;
  const skills = (agent ? [agent] : tenant.agents).flatMap(({ name, card }) =>
    card.skills.map(({ id, examples }) => ({ name: `${name}/${id}`, examples })),
  );
  const transcript = h("div", { class: "transcript", role: "log", tabindex: 0, "aria-label": "Conversation" });
  const routePanel = h("div");
  const composer = createComposer(sendMessage, cancelTask);

  let skill = "";
  /** @type {{ abortController: AbortController, contextId?: string, lastReply?: Reply, route?: RouteExplanation }} */
  let conversation = { abortController: new AbortController() };

  function resetConversation() {
    conversation.abortController.abort();
    conversation = { abortController: new AbortController() };
    const examples = skills.flatMap(({ examples }) => examples.slice(0, agent ? MAX_VISIBLE_EXAMPLES : 1));
    const suggestions = examples
      .slice(0, MAX_VISIBLE_EXAMPLES)
      .map((text) => renderButton(text, () => composer.insertExample(text), "suggestion"));
    setChildren(
      transcript,
      renderEmptyState(
        "playground",
        "Start a conversation",
        "Answers stream in as the agent writes them.",
        suggestions,
      ),
    );
    setChildren(
      routePanel,
      renderEmptyState("route", "No message yet", "See which agent takes each message, and why."),
    );
    composer.setMode("idle");
  }

  /** @param {Part} part */
  async function sendMessage(part) {
    const activeConversation = conversation;
    const turnSignal = AbortSignal.any([signal, activeConversation.abortController.signal]);
    const taskId = activeConversation.lastReply?.state?.isWaiting ? activeConversation.lastReply.task?.id : undefined;
    // `crypto.randomUUID` is missing on plain HTTP.
    const messageId = crypto.getRandomValues(new Uint32Array(4)).join("-");
    const metadata = skill && !taskId ? { skill } : undefined;
    /** @type {Message} */
    const message = {
      messageId,
      role: "ROLE_USER",
      parts: [part],
      contextId: activeConversation.contextId,
      taskId,
      metadata,
    };
    const reply = new Reply(Boolean(taskId));
    const replyElement = h("div", {}, reply.render());
    if (!activeConversation.lastReply) setChildren(transcript);
    activeConversation.lastReply = reply;
    transcript.append(h("div", "user-message", renderParts([part])), replyElement);
    transcript.scrollTop = transcript.scrollHeight;
    composer.setMode("busy");

    const renderReply = () =>
      updateWithAutoScroll(transcript, () =>
        updatePreservingFocus(replyElement, () => setChildren(replyElement, reply.render())),
      );
    let frameId = 0;
    try {
      // Request the route first: sending changes the context's last agent.
      if (!taskId) {
        setChildren(routePanel);
        activeConversation.route = await api.explainRoute(basePath, message);
      }
      turnSignal.throwIfAborted();
      setChildren(routePanel, activeConversation.route && renderRoute(activeConversation.route, Boolean(taskId)));
      for await (const event of api.streamMessage(basePath, message, turnSignal)) {
        reply.applyEvent(event);
        cancelAnimationFrame(frameId);
        frameId = requestAnimationFrame(renderReply);
      }
      if (reply.state?.isRunning) reply.errorMessage = "The task may still be running.";
    } catch (error) {
      reply.errorMessage = getErrorMessage(error);
    }
    if (turnSignal.aborted) return;
    activeConversation.contextId = (reply.task ?? reply.message)?.contextId ?? activeConversation.contextId;
    renderReply();
    composer.setMode(reply.state?.isWaiting ? "awaitingInput" : "idle");
  }

  function cancelTask() {
    const task = conversation.lastReply?.task;
    if (task)
      api
        .cancelTask(task.id)
        .catch((error) => transcript.append(renderNotice("danger", "Cannot stop the task", getErrorMessage(error))));
  }

  /** @type {(item: { name: string }) => [string, string]} */
  const toOption = ({ name }) => [name, name];
  const targetControls = [
    renderSelect(
      "Send to",
      [["", "Tenant endpoint"], ...tenant.agents.map(toOption)],
      agent?.name ?? "",
      createFilterSetter("agent"),
    ),
    renderSelect("Skill", [["", "Best match"], ...skills.map(toOption)], "", (name) => {
      skill = name;
    }),
  ];
  resetConversation();
  const header = h("header", {}, h("div", "row", targetControls));
  return [
    renderPageHeader("Playground", subtitle, renderButton("New conversation", resetConversation)),
    h(
      "div",
      "columns",
      h("section", "card conversation", header, transcript, composer.element),
      renderCard("Route", routePanel),
    ),
  ];
}
