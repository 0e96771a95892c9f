//! The input of routing.

use std::{borrow::Cow, sync::Arc};

use warren_host_a2a::{self as a2a, Content, Id, JsonObject, Message, Part};
use warren_host_config::{Config, Skill};

use crate::routing::models::{RoutingModels, TenantModels};

/// Only this many bytes at each end of a long message are ranked: a request precedes or follows pasted content.
const EDGE_BYTES: usize = 512;

#[derive(Clone, Copy)]
pub struct RouteQuery<'a> {
    pub message: &'a Message,
    pub request_metadata: Option<&'a JsonObject>,
    /// Set when the request addresses one agent.
    pub agent: Option<&'a str>,
    pub scopes: &'a [String],
    /// Pays for the model calls.
    pub tenant: &'a Id,
    pub config: &'a Arc<Config>,
    pub models: &'a RoutingModels,
}

impl<'a> RouteQuery<'a> {
    /// Returns `metadata.skill` of the request, or else of the message.
    pub(super) fn get_requested_skill(&self) -> a2a::Result<Option<String>> {
        let metadata_objects = self.request_metadata.into_iter().chain(&self.message.metadata);
        // Most metadata names no skill, and a substring search is much cheaper than parsing.
        for value in metadata_objects
            .filter(|object| object.as_str().contains("\"skill\""))
            .filter_map(|object| object.get_member("skill"))
        {
            let skill_name = serde_json::from_str::<Option<String>>(value)
                .map_err(|_| a2a::Error::invalid_field("metadata.skill", "expected a skill's id, as a string"))?;
            if let Some(skill_name) = skill_name.as_deref().map(str::trim).filter(|skill_name| !skill_name.is_empty()) {
                return Ok(Some(skill_name.to_owned()));
            }
        }
        Ok(None)
    }

    /// Returns the text to rank. A message with no text is ranked by its data and file names.
    pub(super) fn extract_text(&self) -> Cow<'a, str> {
        if let [Part { content: Content::Text(text), .. }] = self.message.parts.as_slice()
            && text.len() <= 2 * EDGE_BYTES
        {
            return text.into();
        }
        let has_text = self.message.iter_texts().any(|text| !text.trim_start().is_empty());
        let fragments = self.message.parts.iter().filter_map(|part| match &part.content {
            Content::Text(text) => Some(text.as_str()),
            _ if has_text => None,
            Content::Data(data) => Some(data.as_str()),
            Content::Bytes(_) | Content::Url(_) => part.filename.as_deref(),
        });
        let mut text = String::new();
        let mut bytes_to_skip =
            fragments.clone().map(|fragment| fragment.len() + 1).sum::<usize>().saturating_sub(2 * EDGE_BYTES);
        for fragment in fragments.flat_map(|fragment| [fragment, " "]) {
            let (head, rest) = fragment.split_at(fragment.ceil_char_boundary(EDGE_BYTES.saturating_sub(text.len())));
            let (skipped, tail) = rest.split_at(rest.ceil_char_boundary(bytes_to_skip));
            let separator = if !skipped.is_empty() && skipped.len() >= bytes_to_skip { " " } else { "" };
            bytes_to_skip = bytes_to_skip.saturating_sub(skipped.len());
            text.extend([head, separator, tail]);
        }
        text.into()
    }

    pub(super) fn get_tenant_models(&self) -> TenantModels {
        self.models.for_tenant(self.config, self.tenant)
    }

    pub(super) fn is_authorized_for(&self, skill: &Skill) -> bool {
        skill.is_authorized(self.scopes)
    }
}
