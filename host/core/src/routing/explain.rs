//! The explanation of a routing decision, for operators.

use serde::Serialize;
use warren_host_a2a::Id;

use crate::routing::{
    lexical::TermScore,
    route::{RankingMethod, Route},
};

#[derive(Clone, Debug, Serialize)]
pub struct RouteExplanation {
    pub route: Route,
    pub method: RankingMethod,
    /// Highest score first, regardless of which rule selected the route.
    pub ranking: Vec<RankedSkill>,
    /// Set if the best matches were close and `routing.rerank_model` is configured.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rerank: Option<RerankExplanation>,
}

#[derive(Clone, Debug, Serialize)]
pub struct RerankExplanation {
    /// The name of the `[models]` table.
    pub model: String,
    /// Each as `AGENT/SKILL`, highest score first.
    pub candidates: Vec<String>,
    /// `None` if the model chose no candidate, or failed.
    pub choice: Option<String>,
    /// Why the ranking decided instead.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<&'static str>,
}

#[derive(Clone, Debug, Serialize)]
pub struct RankedSkill {
    pub agent: Id,
    pub skill: Id,
    pub score: f32,
    pub strong: bool,
    /// Why ranking cannot select this skill.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub excluded: Option<&'static str>,
    /// Empty for embedding ranking.
    pub reasons: Vec<TermScore>,
}
