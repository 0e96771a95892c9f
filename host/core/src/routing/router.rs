//! Applies the routing rules in order.

use std::sync::Arc;

use futures::FutureExt as _;
use warren_host_a2a::{self as a2a, ErrorKind, Id};
use warren_host_config::Card;

use crate::routing::{
    embedding::EmbeddingRanker,
    explain::{RankedSkill, RerankExplanation, RouteExplanation},
    lexical::LexicalIndex,
    media::{MediaFit, check_media_types},
    query::RouteQuery,
    ranking::Ranking,
    rerank::{RerankOutcome, Reranker},
    route::{RankingMethod, Route, RoutingRule},
    skill_table::{RoutedAgent, SkillTable},
};

const MAX_EXPLAINED_SKILLS: usize = 10;
const MAX_SUGGESTED_SKILLS: usize = 5;

/// Routes among a fixed set of one tenant's agents.
pub struct Router {
    skills: SkillTable,
    default_agent: Option<Id>,
    lexical_index: LexicalIndex,
    embedding_ranker: EmbeddingRanker,
    reranker: Reranker,
}

impl Router {
    pub fn new(cards: Vec<(Id, Arc<Card>)>, default_agent: Option<Id>) -> Self {
        let skills = SkillTable::new(cards);
        let skill_texts = skills.get_skill_range(None).map(|skill_index| skills.collect_skill_texts(skill_index));
        let lexical_index = LexicalIndex::new(skill_texts);
        Self {
            skills,
            default_agent,
            lexical_index,
            embedding_ranker: EmbeddingRanker::default(),
            reranker: Reranker::default(),
        }
    }

    /// Whether [`Self::new`] would build an equivalent router from these arguments.
    pub(crate) fn is_built_from(&self, cards: &[(Id, Arc<Card>)], default_agent: Option<&Id>) -> bool {
        self.default_agent.as_ref() == default_agent && self.skills == SkillTable::new(cards.to_vec())
    }

    /// Applies the first matching rule. `last_agent` is awaited only if its rule is reached.
    pub async fn route_query(
        &self,
        query: RouteQuery<'_>,
        last_agent: impl Future<Output = a2a::Result<Option<Id>>>,
    ) -> a2a::Result<Route> {
        self.select_route(query, self.rank_skills(query), last_agent, None).await
    }

    /// Returns the result of [`Self::route_query`] with the ranking behind it.
    pub async fn explain_route(
        &self,
        query: RouteQuery<'_>,
        last_agent: impl Future<Output = a2a::Result<Option<Id>>>,
    ) -> a2a::Result<RouteExplanation> {
        let ranking = self.rank_skills(query).await;
        let mut rerank = None;
        let route = self.select_route(query, async { ranking.clone() }, last_agent, Some(&mut rerank)).await?;
        let text = query.extract_text();
        let explain_skill = |(skill_index, score)| {
            let (agent, skill) = self.skills.get_skill(skill_index);
            let excluded = match ranking.compute_media_fit(skill_index) {
                _ if !query.is_authorized_for(skill) => Some("the caller lacks its scopes"),
                MediaFit::Rejected => Some("it does not take the message's media types"),
                MediaFit::Uncertain | MediaFit::Full => None,
            };
            let reasons = match ranking.method() {
                RankingMethod::Lexical => self.lexical_index.explain_score(&text, skill_index),
                RankingMethod::Embedding => Vec::new(),
            };
            let strong = ranking.is_strong_match(skill_index);
            RankedSkill { agent: agent.name.clone(), skill: skill.id.clone(), score, strong, excluded, reasons }
        };
        let ranked_skills = ranking.sort_by_score()?.into_iter().take(MAX_EXPLAINED_SKILLS).map(explain_skill);
        Ok(RouteExplanation { route, method: ranking.method(), ranking: ranked_skills.collect(), rerank })
    }

    async fn select_route<'a>(
        &'a self,
        query: RouteQuery<'a>,
        ranking: impl Future<Output = Ranking<'a>>,
        last_agent: impl Future<Output = a2a::Result<Option<Id>>>,
        explanation: Option<&mut Option<RerankExplanation>>,
    ) -> a2a::Result<Route> {
        let addressed_agent = self.skills.find_addressed_agent(query)?;
        if let Some(skill_name) = query.get_requested_skill()? {
            let skill_index = self.skills.find_skill(query, addressed_agent, &skill_name)?;
            return self.build_route(query, skill_index, RoutingRule::Named);
        }
        let fixed_agent = match (addressed_agent, self.skills.agents()) {
            (Some(agent), _) => Some((agent, RoutingRule::Addressed)),
            (None, [agent]) => Some((agent, RoutingRule::OnlyAgent)),
            (None, []) => return Ok(Route::Unmatched { explanation: "No agent is deployed here yet.".into() }),
            (None, _) => None,
        };
        if let Some((agent, rule)) = fixed_agent.filter(|(agent, _)| agent.skill_range.len() == 1) {
            return self.build_route(query, agent.skill_range.start, rule);
        }
        let ranking = ranking.await;
        let rerank_outcome = match &query.config.routing.rerank_model {
            // Boxed for the same reason as the embedding request.
            Some(model_name) => self.rerank_skills(query, model_name, &ranking, explanation).boxed().await?,
            None => None,
        };
        if let Some(RerankOutcome::Selected(skill_index)) = rerank_outcome {
            return self.build_route(query, skill_index, fixed_agent.map_or(RoutingRule::Reranked, |(_, rule)| rule));
        }
        let route_to_agent =
            |agent: &RoutedAgent, rule| self.build_route(query, ranking.select_agent_skill(agent), rule);
        if let Some((agent, rule)) = fixed_agent {
            return route_to_agent(agent, rule);
        }
        if let Some(skill_index) = ranking.find_best_skill(self.skills.get_skill_range(None))
            && ranking.is_strong_match(skill_index)
            && !matches!(rerank_outcome, Some(RerankOutcome::NoneFits))
        {
            return self.build_route(query, skill_index, RoutingRule::Ranked);
        }
        if let Some(agent) = last_agent.await?.and_then(|name| self.skills.find_agent(&name))
            && agent.card.skills.iter().any(|skill| query.is_authorized_for(skill))
        {
            return route_to_agent(agent, RoutingRule::LastAgent);
        }
        match self.default_agent.as_ref().and_then(|name| self.skills.find_agent(name)) {
            Some(agent) => route_to_agent(agent, RoutingRule::DefaultAgent),
            None => self.build_unmatched_route(query, &ranking),
        }
    }

    async fn rank_skills<'a>(&'a self, query: RouteQuery<'a>) -> Ranking<'a> {
        if let Some(model) = query.config.routing.model.as_ref().and_then(|name| query.config.models.get(name)) {
            let skills = self.skills.agents().iter().flat_map(|agent| &agent.card.skills).collect();
            // Boxed, so that the state of an HTTP request does not enlarge the future of every other request.
            if let Some(matches) = self.embedding_ranker.rank_skills(query, model, skills).boxed().await {
                return Ranking::new(&self.skills, query, RankingMethod::Embedding, matches);
            }
        }
        Ranking::new(&self.skills, query, RankingMethod::Lexical, self.lexical_index.rank_skills(&query.extract_text()))
    }

    /// Returns `None` if the best matches are not close.
    async fn rerank_skills(
        &self,
        query: RouteQuery<'_>,
        model_name: &str,
        ranking: &Ranking<'_>,
        explanation: Option<&mut Option<RerankExplanation>>,
    ) -> a2a::Result<Option<RerankOutcome>> {
        let Some((model, candidates)) = query.config.models.get(model_name).zip(ranking.find_close_skills()?) else {
            return Ok(None);
        };
        let outcome = self.reranker.select_skill(query, model, &self.skills, &candidates).await;
        if let Some(explanation) = explanation {
            let format_name = |skill_index| {
                let (agent, skill) = self.skills.get_skill(skill_index);
                format!("{}/{}", agent.name, skill.id)
            };
            let (choice, failure) = match outcome {
                RerankOutcome::Selected(skill_index) => (Some(format_name(skill_index)), None),
                RerankOutcome::NoneFits => (None, None),
                RerankOutcome::Failed(reason) => (None, Some(reason)),
            };
            let candidates = candidates.into_iter().map(format_name).collect();
            *explanation = Some(RerankExplanation { model: model_name.into(), candidates, choice, failure });
        }
        Ok(Some(outcome))
    }

    /// Checks the caller's scopes and the message's media types, whichever rule selected the skill.
    fn build_route(&self, query: RouteQuery<'_>, skill_index: usize, rule: RoutingRule) -> a2a::Result<Route> {
        let (agent, skill) = self.skills.get_skill(skill_index);
        if !query.is_authorized_for(skill) {
            let scopes = skill.scopes.join(", ");
            return Err(
                ErrorKind::Forbidden.with_message(format_args!("skill {} needs the scopes: {scopes}", skill.id))
            );
        }
        check_media_types(&agent.name, &agent.card, query.message)?;
        Ok(Route::Matched { agent: agent.name.clone(), skill: skill.id.clone(), rule })
    }

    /// Builds the response for a message that matches no rule.
    fn build_unmatched_route(&self, query: RouteQuery<'_>, ranking: &Ranking<'_>) -> a2a::Result<Route> {
        let suggestions: Vec<_> = ranking
            .sort_by_score()?
            .into_iter()
            .filter(|(skill_index, _)| ranking.is_eligible(*skill_index))
            .take(MAX_SUGGESTED_SKILLS)
            .map(|(skill_index, _)| self.skills.format_skill_label(skill_index))
            .collect();
        let Some(best_suggestion) = suggestions.first() else {
            // No skill is eligible regardless of the text, so return the error of the first authorized skill.
            let authorized_index =
                self.skills.get_skill_range(None).find(|skill_index| self.skills.is_authorized(query, *skill_index));
            self.build_route(query, authorized_index.unwrap_or(0), RoutingRule::Ranked)?;
            return Ok(Route::Unmatched { explanation: "No skill takes all of this message's media types.".into() });
        };
        let explanation = format!(
            "No skill matches this message. The nearest are: {}. To choose one, send \"metadata\": {} with the message.",
            suggestions.join(", "),
            serde_json::json!({ "skill": best_suggestion }),
        );
        Ok(Route::Unmatched { explanation })
    }
}
