//! The result of routing.

use serde::Serialize;
use warren_host_a2a::Id;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Route {
    Matched { agent: Id, skill: Id, rule: RoutingRule },
    Unmatched { explanation: String },
}

/// The rule that selected the agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum RoutingRule {
    /// `metadata.skill` names the skill.
    Named,
    Addressed,
    OnlyAgent,
    Ranked,
    /// `routing.rerank_model` chose among close matches.
    Reranked,
    /// The agent last used in the message's context.
    LastAgent,
    DefaultAgent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum RankingMethod {
    #[serde(rename = "words")]
    Lexical,
    #[serde(rename = "meaning")]
    Embedding,
}
