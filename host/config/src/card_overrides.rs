//! The operator's overrides of an agent's card.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use crate::card::{Card, Extension, Provider, Skill, validate_skills};

impl Card {
    /// Returns the card of `agent`: this card with `overrides` applied, and defaults for every field that A2A requires.
    pub fn resolve(&self, agent: &str, overrides: &CardOverrides) -> Self {
        let select_text = |override_value: &Option<String>, declared: &str, fallback: &str| {
            [override_value.as_deref().unwrap_or(declared), fallback]
                .into_iter()
                .find(|text| !text.is_empty())
                .map(Into::into)
        };
        let select_modes = |override_value: &Option<Vec<String>>, declared: &Vec<String>| match override_value
            .as_ref()
            .unwrap_or(declared)
        {
            modes if modes.is_empty() => vec!["text/plain".to_owned()],
            modes => modes.clone(),
        };
        let name: String = select_text(&overrides.name, &self.name, agent).unwrap_or_default();
        let skills = overrides.skills.as_ref().map_or(&self.skills, |skills| &skills.0);
        Self {
            description: select_text(&overrides.description, &self.description, &name).unwrap_or_default(),
            version: select_text(&overrides.version, &self.version, "0.0.0").unwrap_or_default(),
            provider: overrides.provider.clone().map(Into::into).or_else(|| self.provider.clone()),
            documentation_url: overrides.documentation_url.clone().or_else(|| self.documentation_url.clone()),
            icon_url: overrides.icon_url.clone().or_else(|| self.icon_url.clone()),
            input_modes: select_modes(&overrides.input_modes, &self.input_modes),
            output_modes: select_modes(&overrides.output_modes, &self.output_modes),
            skills: skills.iter().cloned().map(Skill::with_defaults).collect(),
            extensions: match &overrides.extensions {
                Some(entries) => entries.iter().map(|entry| entry.0.clone()).collect(),
                None => self.extensions.clone(),
            },
            name,
        }
    }
}

impl Skill {
    fn with_defaults(mut self) -> Self {
        if self.name.is_empty() {
            self.name = self.id.to_string();
        }
        if self.description.is_empty() {
            self.description = self.name.clone();
        }
        if self.tags.is_empty() {
            self.tags.push(self.id.to_string());
        }
        self
    }
}

/// An agent's `card` table. It rejects unknown keys, unlike a manifest, which may come from a newer SDK.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CardOverrides {
    name: Option<String>,
    description: Option<String>,
    version: Option<String>,
    provider: Option<ProviderTable>,
    documentation_url: Option<String>,
    icon_url: Option<String>,
    input_modes: Option<Vec<String>>,
    output_modes: Option<Vec<String>>,
    skills: Option<SkillList>,
    extensions: Option<Vec<ExtensionEntry>>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct ProviderTable {
    organization: String,
    url: String,
}

impl From<ProviderTable> for Provider {
    fn from(ProviderTable { organization, url }: ProviderTable) -> Self {
        Self { organization, url }
    }
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "Vec<SkillEntry>")]
struct SkillList(Vec<Skill>);

#[derive(Deserialize)]
struct SkillEntry(#[serde(with = "SkillTable")] Skill);

#[derive(Deserialize)]
#[serde(remote = "Skill", default = "Skill::default", deny_unknown_fields)]
struct SkillTable {
    id: Arc<str>,
    name: String,
    description: String,
    tags: Vec<String>,
    examples: Vec<String>,
    input_modes: Vec<String>,
    output_modes: Vec<String>,
    scopes: Vec<String>,
}

impl TryFrom<Vec<SkillEntry>> for SkillList {
    type Error = String;

    fn try_from(entries: Vec<SkillEntry>) -> Result<Self, String> {
        let skills: Vec<_> = entries.into_iter().map(|entry| entry.0).collect();
        validate_skills(&skills).map(|()| Self(skills))
    }
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "ExtensionTable")]
struct ExtensionEntry(Extension);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ExtensionTable {
    uri: String,
    description: String,
    required: bool,
    params: Option<serde_json::Map<String, Value>>,
}

impl TryFrom<ExtensionTable> for ExtensionEntry {
    type Error = String;

    fn try_from(ExtensionTable { uri, description, required, params }: ExtensionTable) -> Result<Self, String> {
        let extension = Extension { uri, description, required, params };
        extension.validate().map(|()| Self(extension))
    }
}
