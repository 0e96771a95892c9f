//! A tenant's skills as one sequence, so that a skill index identifies a skill and its agent.

use std::{ops::Range, sync::Arc};

use warren_host_a2a::{self as a2a, ErrorKind, Id};
use warren_host_config::{Card, Skill};

use crate::routing::{lexical::SkillField, query::RouteQuery, tokenizer::split_camel_case};

/// The number of skills that an error message lists.
const MAX_LISTED_SKILLS: usize = 20;

pub(super) struct RoutedAgent {
    pub name: Id,
    pub card: Arc<Card>,
    pub skill_range: Range<usize>,
}

pub(super) struct SkillTable {
    /// Sorted by name. Excludes agents without skills.
    agents: Vec<RoutedAgent>,
    agent_index_by_skill: Vec<usize>,
}

impl SkillTable {
    pub fn new(mut cards: Vec<(Id, Arc<Card>)>) -> Self {
        cards.retain(|(_, card)| !card.skills.is_empty());
        cards.sort_by(|left, right| left.0.cmp(&right.0));
        let mut agents = Vec::new();
        let mut agent_index_by_skill = Vec::new();
        for (name, card) in cards {
            let first_skill_index = agent_index_by_skill.len();
            agent_index_by_skill.resize(first_skill_index + card.skills.len(), agents.len());
            agents.push(RoutedAgent { name, card, skill_range: first_skill_index..agent_index_by_skill.len() });
        }
        Self { agents, agent_index_by_skill }
    }

    pub fn agents(&self) -> &[RoutedAgent] {
        &self.agents
    }

    /// Returns the skill indexes of `agent` or, for `None`, of all agents.
    pub fn get_skill_range(&self, agent: Option<&RoutedAgent>) -> Range<usize> {
        agent.map_or(0..self.agent_index_by_skill.len(), |agent| agent.skill_range.clone())
    }

    pub fn get_skill(&self, skill_index: usize) -> (&RoutedAgent, &Skill) {
        let agent = &self.agents[self.agent_index_by_skill[skill_index]];
        (agent, &agent.card.skills[skill_index - agent.skill_range.start])
    }

    pub fn is_authorized(&self, query: RouteQuery<'_>, skill_index: usize) -> bool {
        query.is_authorized_for(self.get_skill(skill_index).1)
    }

    pub fn find_agent(&self, name: &str) -> Option<&RoutedAgent> {
        self.agents.binary_search_by(|agent| (*agent.name).cmp(name)).ok().map(|index| &self.agents[index])
    }

    pub fn find_addressed_agent(&self, query: RouteQuery<'_>) -> a2a::Result<Option<&RoutedAgent>> {
        let Some(name) = query.agent else { return Ok(None) };
        let agent = self.find_agent(name);
        agent.map(Some).ok_or_else(|| ErrorKind::NotFound.with_message(format_args!("no agent {name:?}")))
    }

    /// `skill_name` is `SKILL` or `AGENT/SKILL`, and must match exactly one skill.
    pub fn find_skill(
        &self,
        query: RouteQuery<'_>,
        addressed_agent: Option<&RoutedAgent>,
        skill_name: &str,
    ) -> a2a::Result<usize> {
        let (agent_name, skill_id) = match skill_name.split_once('/') {
            Some((agent_name, skill_id)) => (Some(agent_name), skill_id),
            None => (None, skill_name),
        };
        let candidates = self.get_skill_range(addressed_agent);
        let mut matches = candidates.clone().filter(|skill_index| {
            let (agent, skill) = self.get_skill(*skill_index);
            &*skill.id == skill_id && agent_name.is_none_or(|agent_name| agent_name == &*agent.name)
        });
        let (reason, choices): (_, Vec<_>) = match (matches.next(), matches.next()) {
            (Some(skill_index), None) => return Ok(skill_index),
            (Some(first), Some(second)) => {
                ("several agents have", [first, second].into_iter().chain(matches).take(MAX_LISTED_SKILLS).collect())
            }
            (None, _) => {
                let authorized = candidates.filter(|skill_index| self.is_authorized(query, *skill_index));
                ("no agent here has", authorized.take(MAX_LISTED_SKILLS).collect())
            }
        };
        let labels: Vec<_> = choices.into_iter().map(|skill_index| self.format_skill_label(skill_index)).collect();
        let description = format!("{reason} the skill {skill_name:?}; the choices include: {}", labels.join(", "));
        Err(a2a::Error::invalid_field("metadata.skill", description))
    }

    /// Returns the shortest unambiguous name of a skill.
    pub fn format_skill_label(&self, skill_index: usize) -> String {
        let (agent, skill) = self.get_skill(skill_index);
        let is_ambiguous =
            self.agents.iter().filter(|agent| agent.card.find_skill(&skill.id).is_some()).nth(1).is_some();
        if is_ambiguous { format!("{}/{}", agent.name, skill.id) } else { skill.id.to_string() }
    }

    /// Returns the texts to index. Omits fields that default to the skill's id or name, so that none counts twice.
    pub fn collect_skill_texts(&self, skill_index: usize) -> Vec<(SkillField, String)> {
        let (agent, skill) = self.get_skill(skill_index);
        let mut texts = vec![(SkillField::Name, split_camel_case(&skill.id))];
        let mut add_text = |field, text: &str| {
            if text != &*skill.id && texts.iter().take(2).all(|(_, name)| name != text) {
                texts.push((field, text.to_owned()));
            }
        };
        add_text(SkillField::Name, &skill.name);
        add_text(SkillField::Description, &skill.description);
        skill.tags.iter().for_each(|tag| add_text(SkillField::Tags, tag));
        skill.examples.iter().for_each(|example| add_text(SkillField::Examples, example));
        for text in [&*agent.name, &agent.card.name, &agent.card.description] {
            add_text(SkillField::Agent, text);
        }
        texts
    }
}
