//! Converts between the WIT types and the A2A model, and validates every value that comes from a guest.

use std::fmt::Display;

use warren_host_a2a::{Artifact, Content, Json, JsonObject, Message, Part, Role, State, generate_id};

use crate::{
    bindings::{Outcome, types},
    task_sink::TaskEnded,
    turn::TurnOutcome,
};

impl types::Error {
    fn new(code: &str, message: impl Display) -> Self {
        Self { code: code.into(), message: message.to_string() }
    }

    pub fn denied(message: impl Display) -> Self {
        Self::new("denied", message)
    }

    pub fn invalid(message: impl Display) -> Self {
        Self::new("invalid", message)
    }

    pub fn not_found(message: impl Display) -> Self {
        Self::new("not-found", message)
    }

    pub fn limit(message: impl Display) -> Self {
        Self::new("limit", message)
    }

    pub fn timeout(message: impl Display) -> Self {
        Self::new("timeout", message)
    }

    pub fn unavailable(message: impl Display) -> Self {
        Self::new("unavailable", message)
    }
}

impl From<warren_host_a2a::Error> for types::Error {
    fn from(error: warren_host_a2a::Error) -> Self {
        use warren_host_a2a::ErrorKind::*;
        match error.kind {
            Unauthenticated | Forbidden => Self::denied(error),
            TaskNotFound | NotFound => Self::not_found(error),
            ResourceExhausted | TooLarge => Self::limit(error),
            Timeout => Self::timeout(error),
            Unavailable | Internal | InvalidAgentResponse => Self::unavailable(error),
            _ => Self::invalid(error),
        }
    }
}

impl From<warren_host_outbound::Error> for types::Error {
    fn from(error: warren_host_outbound::Error) -> Self {
        Self { code: error.code.as_str().into(), message: error.message }
    }
}

impl From<TaskEnded> for types::Error {
    fn from(error: TaskEnded) -> Self {
        Self::unavailable(error)
    }
}

impl From<Part> for types::Part {
    fn from(Part { content, media_type, filename, metadata }: Part) -> Self {
        let content = match content {
            Content::Text(text) => types::Content::Text(text),
            Content::Bytes(bytes) => types::Content::Bytes(bytes),
            Content::Url(url) => types::Content::Url(url),
            Content::Data(data) => types::Content::Data(data.into()),
        };
        Self { content, media_type, filename, metadata: metadata.map(Into::into) }
    }
}

impl From<Message> for types::Message {
    fn from(message: Message) -> Self {
        Self {
            id: String::from(&*message.message_id),
            role: if message.role == Role::User { types::Role::User } else { types::Role::Agent },
            parts: message.parts.into_iter().map(Into::into).collect(),
            metadata: message.metadata.map(Into::into),
            extensions: message.extensions,
            reference_task_ids: message.reference_task_ids,
        }
    }
}

impl From<Artifact> for types::Artifact {
    fn from(Artifact { artifact_id, name, description, parts, metadata, extensions }: Artifact) -> Self {
        let parts = parts.into_iter().map(Into::into).collect();
        Self {
            id: String::from(&*artifact_id),
            name,
            description,
            parts,
            metadata: metadata.map(Into::into),
            extensions,
        }
    }
}

fn parse_metadata(text: Option<String>) -> Result<Option<JsonObject>, String> {
    text.map(JsonObject::parse).transpose().map_err(|error| format!("metadata: {error}"))
}

pub fn filter_non_empty(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}

fn convert_parts(convert_parts: Vec<types::Part>) -> Result<Vec<Part>, String> {
    if convert_parts.is_empty() {
        return Err("a message or artifact needs at least one part".into());
    }
    convert_parts.into_iter().map(Part::try_from).collect()
}

impl TryFrom<types::Part> for Part {
    type Error = String;

    fn try_from(part: types::Part) -> Result<Self, String> {
        let content = match part.content {
            types::Content::Text(text) => Content::Text(text),
            types::Content::Bytes(bytes) => Content::Bytes(bytes),
            types::Content::Url(url) => Content::Url(url),
            types::Content::Data(data) => Content::Data(Json::parse(data).map_err(|error| format!("data: {error}"))?),
        };
        let media_type = filter_non_empty(part.media_type);
        let filename = filter_non_empty(part.filename);
        Ok(Self { content, media_type, filename, metadata: parse_metadata(part.metadata)? })
    }
}

impl TryFrom<types::Reply> for Message {
    type Error = String;

    fn try_from(reply: types::Reply) -> Result<Self, String> {
        let message = Self::new(Role::Agent, convert_parts(reply.parts)?);
        Ok(Self { metadata: parse_metadata(reply.metadata)?, extensions: reply.extensions, ..message })
    }
}

impl TryFrom<types::Artifact> for Artifact {
    type Error = String;

    fn try_from(artifact: types::Artifact) -> Result<Self, String> {
        Ok(Self {
            artifact_id: if artifact.id.is_empty() { generate_id() } else { artifact.id.into() },
            name: filter_non_empty(artifact.name),
            description: filter_non_empty(artifact.description),
            parts: convert_parts(artifact.parts)?,
            metadata: parse_metadata(artifact.metadata)?,
            extensions: artifact.extensions,
        })
    }
}

impl TryFrom<Outcome> for TurnOutcome {
    type Error = String;

    fn try_from(outcome: Outcome) -> Result<Self, String> {
        let (state, reply) = match outcome {
            Outcome::Reply(reply) => return Ok(Self::Reply(reply.try_into()?)),
            Outcome::Completed(reply) => (State::Completed, reply),
            Outcome::InputRequired(reply) => (State::InputRequired, reply),
            Outcome::AuthRequired(reply) => (State::AuthRequired, reply),
            Outcome::Rejected(reply) => (State::Rejected, reply),
            Outcome::Failed(reply) => (State::Failed, reply),
        };
        Ok(Self::Status(state, reply.map(Message::try_from).transpose()?))
    }
}
