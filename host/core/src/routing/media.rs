//! Matches a message's media types against input modes. Types are deduplicated across parts and skills first.

use std::collections::BTreeSet;

use warren_host_a2a::{self as a2a, ErrorKind, Message, accepts_media_type, strip_media_type_parameters};
use warren_host_config::Card;

/// How well a skill's input modes match a message's media types.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum MediaFit {
    /// The skill does not accept a type that a part declares.
    Rejected,
    /// The skill does not accept the implied type of a part that declares none.
    Uncertain,
    Full,
}

/// A message's media types, each with the fit of a skill that does not accept it, worst fit first.
#[derive(Clone)]
pub(super) struct MediaTypes(BTreeSet<(MediaFit, String)>);

impl MediaTypes {
    pub fn from_message(message: &Message) -> Self {
        let types = message.parts.iter().map(|part| {
            let mismatch_fit = if part.media_type.is_some() { MediaFit::Rejected } else { MediaFit::Uncertain };
            (mismatch_fit, strip_media_type_parameters(part.effective_media_type()).to_ascii_lowercase())
        });
        Self(types.collect())
    }

    pub fn compute_fit(&self, modes: &[String]) -> MediaFit {
        self.0
            .iter()
            .find(|(_, media_type)| !accepts_media_type(modes, media_type))
            .map_or(MediaFit::Full, |(fit, _)| *fit)
    }
}

/// Rejects a message if neither the card nor any of its skills accepts a media type that a part declares.
pub fn check_media_types(agent: &str, card: &Card, message: &Message) -> a2a::Result<()> {
    let declared = message.parts.iter().filter_map(|part| part.media_type.as_deref());
    let non_default_types: BTreeSet<_> =
        declared.filter(|media_type| !accepts_media_type(&card.input_modes, media_type)).collect();
    if non_default_types.is_empty() {
        return Ok(());
    }
    let modes = card.skills.iter().flat_map(|skill| &skill.input_modes).chain(&card.input_modes);
    let accepted_types = Vec::from_iter(modes.cloned().collect::<BTreeSet<_>>());
    let Some(rejected_type) =
        non_default_types.into_iter().find(|media_type| !accepts_media_type(&accepted_types, media_type))
    else {
        return Ok(());
    };
    Err(ErrorKind::ContentTypeNotSupported
        .with_message(format_args!("agent {agent} takes {}, not {rejected_type}", accepted_types.join(", "))))
}
