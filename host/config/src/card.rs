//! An agent's card.

use std::{collections::HashSet, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The routing index, the tenant card and the MCP tool list each copy the agent's inherited fields once per skill.
const MAX_INHERITED_BYTES: usize = 8 << 20;

/// The agent-defined fields of an agent card. The server adds interfaces, capabilities and security schemes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Card {
    pub name: String,
    pub description: String,
    pub version: String,
    pub provider: Option<Provider>,
    pub documentation_url: Option<String>,
    pub icon_url: Option<String>,
    pub input_modes: Vec<String>,
    pub output_modes: Vec<String>,
    pub skills: Vec<Skill>,
    pub extensions: Vec<Extension>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Provider {
    pub organization: String,
    pub url: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Skill {
    pub id: Arc<str>,
    pub name: String,
    pub description: String,
    pub tags: Vec<String>,
    pub examples: Vec<String>,
    /// If empty, the card's input modes apply.
    pub input_modes: Vec<String>,
    pub output_modes: Vec<String>,
    /// A caller must have all of these scopes.
    pub scopes: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Extension {
    pub uri: String,
    pub description: String,
    pub required: bool,
    pub params: Option<serde_json::Map<String, Value>>,
}

impl Card {
    /// Returns an error that describes the first invalid field.
    pub fn validate(&self) -> Result<(), String> {
        validate_skills(&self.skills)?;
        let inherited = [&self.name, &self.description].into_iter().chain(&self.input_modes).chain(&self.output_modes);
        if inherited.map(|text| size_of::<String>() + text.len()).sum::<usize>() * self.skills.len()
            > MAX_INHERITED_BYTES
        {
            return Err(format!(
                "the agent's name, description and media types, counted once for each of its {} skills, are over 8 MiB",
                self.skills.len()
            ));
        }
        self.extensions.iter().try_for_each(Extension::validate)
    }

    pub fn find_skill(&self, id: &str) -> Option<&Skill> {
        self.skills.iter().find(|skill| &*skill.id == id)
    }

    pub fn get_input_modes<'a>(&'a self, skill: &'a Skill) -> &'a [String] {
        if skill.input_modes.is_empty() { &self.input_modes } else { &skill.input_modes }
    }

    /// Returns an A2A 1.0 agent card without the fields that the server adds: interfaces, security and signatures.
    pub fn to_a2a(&self) -> Value {
        let encode_extension = |Extension { uri, description, required, params }: &Extension| {
            remove_defaults(json!({ "uri": uri, "description": description, "required": required, "params": params }))
        };
        let encode_skill = |encode_skill: &Skill| {
            remove_defaults(json!({
                "id": encode_skill.id,
                "name": encode_skill.name,
                "description": encode_skill.description,
                "tags": encode_skill.tags,
                "examples": encode_skill.examples,
                "inputModes": encode_skill.input_modes,
                "outputModes": encode_skill.output_modes,
            }))
        };
        let extensions = Value::from_iter(self.extensions.iter().map(encode_extension));
        remove_defaults(json!({
            "name": self.name,
            "description": self.description,
            "version": self.version,
            "provider": self.provider,
            "documentationUrl": self.documentation_url,
            "iconUrl": self.icon_url,
            "capabilities":
                remove_defaults(json!({ "streaming": true, "pushNotifications": true, "extensions": extensions })),
            "defaultInputModes": self.input_modes,
            "defaultOutputModes": self.output_modes,
            "skills": Value::from_iter(self.skills.iter().map(encode_skill)),
        }))
    }
}

/// Removes the members that have default values, which ProtoJSON omits.
fn remove_defaults(mut object: Value) -> Value {
    if let Value::Object(members) = &mut object {
        members.retain(|_, value| {
            !(value.is_null() || *value == false || *value == "" || value.as_array().is_some_and(Vec::is_empty))
        });
    }
    object
}

impl Extension {
    /// The URI must be valid as an element of a comma-separated header value.
    pub(crate) fn validate(&self) -> Result<(), String> {
        if self.uri.is_empty() || self.uri.contains(|character: char| character == ',' || !character.is_ascii_graphic())
        {
            return Err(format!("each extension needs a `uri` in ASCII, without commas or spaces, not {:?}", self.uri));
        }
        Ok(())
    }
}

impl Skill {
    /// Whether a caller with `scopes` may use this skill.
    pub fn is_authorized(&self, scopes: &[String]) -> bool {
        self.scopes.iter().all(|required| scopes.contains(required))
    }
}

pub(crate) fn validate_skills(skills: &[Skill]) -> Result<(), String> {
    let mut seen_ids = HashSet::new();
    for Skill { id, .. } in skills {
        if id.is_empty() || id.len() > 128 || id.contains(|character: char| character == '/' || character.is_control())
        {
            return Err(format!("the skill id {id:?} must be 1 to 128 bytes long, without `/`"));
        }
        if !seen_ids.insert(id) {
            return Err(format!("two skills have the id {id:?}"));
        }
    }
    if skills.is_empty() { Err("an agent needs at least one skill".into()) } else { Ok(()) }
}
