//! The scores of all skills for one message, combined with the caller's scopes and the message's media types.

use std::ops::Range;

use warren_host_a2a as a2a;

use crate::routing::{
    lexical::SkillMatch,
    media::{MediaFit, MediaTypes},
    query::RouteQuery,
    route::RankingMethod,
    skill_table::{RoutedAgent, SkillTable},
};

/// Multiplies the score of a skill that does not accept a media type that the message only implies.
const UNCERTAIN_MEDIA_FACTOR: f32 = 0.5;

/// The runner-up is close if its cosine similarity is within this of the best. `docs/routing.md` has the measurements.
const EMBEDDING_MARGIN: f32 = 0.1;
/// Lexical scores have no fixed scale, so this margin is a fraction of the best score.
const LEXICAL_MARGIN: f32 = 0.3;
const MAX_RERANK_CANDIDATES: usize = 5;

#[derive(Clone)]
pub(super) struct Ranking<'a> {
    skills: &'a SkillTable,
    query: RouteQuery<'a>,
    method: RankingMethod,
    /// Indexed by skill.
    matches: Vec<SkillMatch>,
    media_types: MediaTypes,
}

impl<'a> Ranking<'a> {
    pub fn new(skills: &'a SkillTable, query: RouteQuery<'a>, method: RankingMethod, matches: Vec<SkillMatch>) -> Self {
        Self { skills, query, method, matches, media_types: MediaTypes::from_message(query.message) }
    }

    pub fn method(&self) -> RankingMethod {
        self.method
    }

    pub fn is_strong_match(&self, skill_index: usize) -> bool {
        self.matches[skill_index].is_strong
    }

    pub fn compute_media_fit(&self, skill_index: usize) -> MediaFit {
        let (agent, skill) = self.skills.get_skill(skill_index);
        self.media_types.compute_fit(agent.card.get_input_modes(skill))
    }

    pub fn is_eligible(&self, skill_index: usize) -> bool {
        self.skills.is_authorized(self.query, skill_index) && self.compute_media_fit(skill_index) != MediaFit::Rejected
    }

    fn compute_score(&self, skill_index: usize, fit: MediaFit) -> f32 {
        self.matches[skill_index].score.max(0.0) * if fit == MediaFit::Uncertain { UNCERTAIN_MEDIA_FACTOR } else { 1.0 }
    }

    /// Returns the eligible skill with the highest positive score. The lowest index wins a tie.
    pub fn find_best_skill(&self, skill_range: Range<usize>) -> Option<usize> {
        let mut best_index = None;
        let mut highest_score = 0.0;
        for skill_index in skill_range {
            if self.matches[skill_index].score <= highest_score || !self.skills.is_authorized(self.query, skill_index) {
                continue;
            }
            let fit = self.compute_media_fit(skill_index);
            let score = self.compute_score(skill_index, fit);
            if fit != MediaFit::Rejected && score > highest_score {
                best_index = Some(skill_index);
                highest_score = score;
            }
        }
        best_index
    }

    /// Returns the best eligible skills, highest score first, if the best is a strong match and the runner-up is close.
    pub fn find_close_skills(&self) -> a2a::Result<Option<Vec<usize>>> {
        let eligible_scores = self
            .sort_by_score()?
            .into_iter()
            .filter(|(skill_index, score)| *score > 0.0 && self.is_eligible(*skill_index));
        let scores: Vec<_> = eligible_scores.take(MAX_RERANK_CANDIDATES).collect();
        let [(best_index, best_score), (_, second_score), ..] = scores[..] else { return Ok(None) };
        let margin = match self.method {
            RankingMethod::Embedding => EMBEDDING_MARGIN,
            RankingMethod::Lexical => LEXICAL_MARGIN * best_score,
        };
        let is_close = self.is_strong_match(best_index) && best_score - second_score <= margin;
        Ok(is_close.then(|| scores.into_iter().map(|(skill_index, _)| skill_index).collect()))
    }

    /// Returns the agent's best match or, if none scores, its first skill that best fits the scopes and media types.
    pub fn select_agent_skill(&self, agent: &RoutedAgent) -> usize {
        let compute_suitability = |&skill_index: &usize| {
            (self.skills.is_authorized(self.query, skill_index), self.compute_media_fit(skill_index))
        };
        self.find_best_skill(agent.skill_range.clone())
            .or_else(|| agent.skill_range.clone().rev().max_by_key(compute_suitability))
            .unwrap_or(agent.skill_range.start)
    }

    /// Returns the index and score of each skill that the query can address, highest score first.
    pub fn sort_by_score(&self) -> a2a::Result<Vec<(usize, f32)>> {
        let skill_range = self.skills.get_skill_range(self.skills.find_addressed_agent(self.query)?);
        let mut scores: Vec<_> = skill_range
            .map(|skill_index| (skill_index, self.compute_score(skill_index, self.compute_media_fit(skill_index))))
            .collect();
        scores.sort_by(|left, right| right.1.total_cmp(&left.1));
        Ok(scores)
    }
}
