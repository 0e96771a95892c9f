//! Names and describes the skills of a base as MCP tools.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use serde_json::{Value, json};
use warren_host_config::Skill;
use warren_host_core::{Agent, RequestContext};

use super::arguments;

/// Clients pass tool names to model APIs, which accept at most this many letters, digits, `_` and `-`.
const MAX_NAME_LENGTH: usize = 64;

pub(super) struct Tool<'a> {
    pub name: String,
    pub agent: &'a Arc<Agent>,
    pub skill: &'a Skill,
}

/// Yields every skill of the base. A tool's name does not depend on the caller: it is the skill id, prefixed with
/// `AGENT_` if several agents use that id.
pub(super) fn iter_tools(context: &RequestContext) -> impl Iterator<Item = Tool<'_>> {
    let agents = context.agent.iter().chain(context.tenant.agents.values().take_while(|_| context.agent.is_none()));
    let skills = agents.flat_map(|agent| agent.card.skills.iter().map(move |skill| (agent, skill)));
    let mut id_counts = HashMap::<&str, usize>::new();
    for (_, skill) in skills.clone() {
        *id_counts.entry(&skill.id).or_default() += 1;
    }
    let mut used_names = HashSet::new();
    let mut collision_count = 1;
    skills.map(move |(agent, skill)| {
        let is_shared = id_counts[&*skill.id] > 1;
        let preferred_name = if is_shared { format!("{}_{}", agent.name(), skill.id) } else { skill.id.to_string() };
        let sanitize =
            |character: char| if character.is_ascii_alphanumeric() || character == '-' { character } else { '_' };
        let sanitized_name: String = preferred_name.chars().map(sanitize).take(MAX_NAME_LENGTH).collect();
        let mut name = sanitized_name.clone();
        while !used_names.insert(name.clone()) {
            collision_count += 1;
            name = format!("{sanitized_name:.width$}_{collision_count}", width = MAX_NAME_LENGTH - 8);
        }
        Tool { name, agent, skill }
    })
}

/// Lists the tools for which the caller has the required scopes.
pub(super) fn list_tools(context: &RequestContext) -> Value {
    let describe_tool = |Tool { name, agent, skill }| {
        let examples: String = skill.examples.iter().map(|example| format!("\nExample: {example}")).collect();
        json!({
            "name": name,
            "title": skill.name,
            "description": format!("{}{examples}", skill.description),
            "inputSchema": arguments::build_input_schema(agent.card.get_input_modes(skill)),
        })
    };
    iter_tools(context).filter(|tool| tool.skill.is_authorized(&context.caller.scopes)).map(describe_tool).collect()
}
