//! The card of a tenant with several agents.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use warren_host_config::{Card, DEFAULT_TENANT, Extension, Skill};

/// `agents` holds the name and card of each of the tenant's agents.
pub(super) fn build_tenant_card(tenant: &str, agents: &[(&str, Arc<Card>)]) -> Card {
    let skills = merge_skills(agents);
    let collect_modes = |get_modes: fn(&Skill) -> &[String]| {
        Vec::from_iter(skills.iter().flat_map(get_modes).cloned().collect::<BTreeSet<_>>())
    };
    Card {
        name: if tenant == DEFAULT_TENANT { "Warren" } else { tenant }.into(),
        description: format!(
            "Routes each message to one of {} agents by its content. To choose, put a skill's id in metadata.skill.",
            agents.len()
        ),
        version: env!("CARGO_PKG_VERSION").into(),
        input_modes: collect_modes(|skill| &skill.input_modes),
        output_modes: collect_modes(|skill| &skill.output_modes),
        extensions: merge_extensions(agents),
        skills,
        ..Card::default()
    }
}

/// Gives each skill explicit modes, because the merged card's defaults differ from its agent's.
fn merge_skills(agents: &[(&str, Arc<Card>)]) -> Vec<Skill> {
    let all_skills = || agents.iter().flat_map(|(name, card)| card.skills.iter().map(move |skill| (name, card, skill)));
    let mut id_counts = HashMap::<&str, usize>::new();
    all_skills().for_each(|(_, _, skill)| *id_counts.entry(&skill.id).or_default() += 1);
    let merged = all_skills().map(|(agent, card, skill)| Skill {
        id: if id_counts[&*skill.id] > 1 { format!("{agent}/{}", skill.id).into() } else { skill.id.clone() },
        input_modes: card.get_input_modes(skill).into(),
        output_modes: if skill.output_modes.is_empty() { &card.output_modes } else { &skill.output_modes }.clone(),
        ..skill.clone()
    });
    merged.collect()
}

/// An extension is required only if every agent requires it.
fn merge_extensions(agents: &[(&str, Arc<Card>)]) -> Vec<Extension> {
    let mut by_uri = BTreeMap::<&str, (&Extension, usize)>::new();
    for extension in agents.iter().flat_map(|(_, card)| &card.extensions) {
        by_uri.entry(&extension.uri).or_insert((extension, 0)).1 += usize::from(extension.required);
    }
    let merge_extension = |(extension, required_count): (&Extension, usize)| Extension {
        required: required_count >= agents.len(),
        ..extension.clone()
    };
    by_uri.into_values().map(merge_extension).collect()
}
