// The routing decision for a message, and the skill ranking.

import { renderChips } from "../ui/components.js";
import { h, setStyle } from "../ui/dom.js";

/** @import { RouteExplanation, RankedSkill } from "../types.js" */

const MAX_VISIBLE_SKILLS = 4;
const MAX_VISIBLE_TERMS = 4;

/** @type {Record<string, string>} */
const RULE_DESCRIPTIONS = {
  named: "The message names this skill.",
  addressed: "The message is addressed to this agent.",
  "only-agent": "This is the tenant's only agent.",
  ranked: "This skill matches the message best.",
  reranked: "Several skills match closely, and the rerank model chose this one.",
  "last-agent": "No skill matches well, and this agent was last used in the conversation.",
  "default-agent": "No skill matches well, and this is the tenant's default agent.",
};

/**
 * @param {RouteExplanation} explanation
 * @param {boolean} isFollowUp The task is already routed, so the explanation applies to its first message.
 */
export function renderRoute({ route, ranking }, isFollowUp) {
  const ruleDescription = isFollowUp ? "An answer goes to the task that asked." : RULE_DESCRIPTIONS[route.rule ?? ""];
  const decision = route.agent
    ? [h("strong", {}, `${route.agent} / ${route.skill}`), h("p", "muted", ruleDescription)]
    : [h("strong", {}, "No agent"), h("p", "muted", route.explanation)];
  const topScore = ranking[0]?.score || 1;
  /** @param {RankedSkill} ranked */
  const renderRankedSkill = ({ agent, skill, score, excluded, reasons }) => {
    const isSelected = agent === route.agent && skill === route.skill;
    // Prefix and bigram terms contribute to the score, but are omitted as redundant.
    const terms = reasons.map(({ term }) => term).filter((term) => !/[* ]/.test(term));
    const name = h("span", {}, agent, h("span", "muted", ` / ${skill}`));
    return h(
      "li",
      "stack dense",
      h("div", "row space-between", name, h("code", "muted", score.toFixed(2))),
      h(
        "div",
        isSelected ? "score selected" : "score",
        setStyle(h("i"), { width: `${Math.max(0, (100 * score) / topScore)}%` }),
      ),
      terms.length > 0 && renderChips(terms.slice(0, MAX_VISIBLE_TERMS)),
      excluded && h("p", "muted small", `Excluded: ${excluded}.`),
    );
  };
  const heading = h("h3", "muted small", isFollowUp ? "How skills matched the first message" : "How skills matched");
  const matches = h(
    "div",
    "stack dense",
    heading,
    h("ol", "stack", ranking.slice(0, MAX_VISIBLE_SKILLS).map(renderRankedSkill)),
  );
  return h("div", "divided", h("div", {}, decision), ranking.length > 0 && matches);
}
