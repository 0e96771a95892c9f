//! Decodes a remote agent's tasks and events. A malformed field is treated as absent, and history is not read.

use super::{
    dialect::Dialect,
    lenient_json::{Fields, parse_string, split_items},
    part::decode_part,
};
use crate::{
    id::{Id, generate_id},
    message::{Artifact, Message, Part, Role},
    remote_task::{RemoteTask, RemoteTaskEvent},
    task::{ArtifactChunk, State, TaskStatus},
    timestamp::Timestamp,
};

/// The limit on all list items of one response. Two bytes of JSON can decode to over 100 bytes of memory.
const MAX_ITEMS: usize = 1_000_000;
const MAX_QUOTED_STATE_BYTES: usize = 100;

#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error("`status.state` is {0}, which is not a task state")]
    UnknownState(String),
    #[error("it has more than {MAX_ITEMS} parts, artifacts and other list items")]
    TooManyItems,
    #[error("it is larger than the limit of {0} bytes")]
    TooLarge(usize),
    #[error("it is not a valid protobuf message")]
    Protobuf,
}

type Result<T> = std::result::Result<T, DecodeError>;

/// Decodes the result of `GetTask` or `CancelTask`.
pub fn decode_task(dialect: Dialect, json: &str) -> Result<RemoteTask> {
    let fields = Fields::parse(json)?;
    let mut decoder = Decoder { dialect, remaining_item_count: MAX_ITEMS, fallback_state: None };
    decoder.decode_task(&fields.get_object("task").unwrap_or(fields))
}

/// Decodes the result of `SendMessage`, or one item of a stream. Returns `None` for an unknown type of event.
///
/// An unknown state is decoded as working, so that a later event or `GetTask` determines the outcome. An absent id is
/// decoded as empty.
pub fn decode_event(dialect: Dialect, json: &str) -> Result<Option<RemoteTaskEvent>> {
    let Some((kind, fields)) = classify_event(Fields::parse(json)?) else { return Ok(None) };
    let mut decoder = Decoder { dialect, remaining_item_count: MAX_ITEMS, fallback_state: Some(State::Working) };
    let task_id = fields.get_scalar("taskId").unwrap_or_default();
    let context_id = fields.get_scalar("contextId").unwrap_or_default();
    Ok(Some(match kind {
        EventKind::Task => RemoteTaskEvent::Task(decoder.decode_task(&fields)?),
        EventKind::Message => RemoteTaskEvent::Message(decoder.decode_message(&fields)?),
        EventKind::StatusUpdate => {
            RemoteTaskEvent::StatusUpdate { task_id, context_id, status: decoder.decode_status(&fields)? }
        }
        EventKind::ArtifactUpdate => {
            let Some(artifact) = fields.get_object("artifact") else { return Ok(None) };
            let chunk = ArtifactChunk {
                artifact: decoder.decode_artifact(&artifact)?,
                append: fields.is_true("append"),
                last_chunk: fields.is_true("lastChunk"),
            };
            RemoteTaskEvent::ArtifactUpdate { task_id, context_id, chunk }
        }
    }))
}

#[derive(Clone, Copy)]
enum EventKind {
    Task,
    Message,
    StatusUpdate,
    ArtifactUpdate,
}

/// Each event's `kind` tag in 0.3 JSON-RPC, and its field in a `StreamResponse`.
const EVENT_NAMES: [(EventKind, &str, &str); 4] = [
    (EventKind::Task, "task", "task"),
    (EventKind::StatusUpdate, "status-update", "statusUpdate"),
    (EventKind::ArtifactUpdate, "artifact-update", "artifactUpdate"),
    (EventKind::Message, "message", "message"),
];

/// Identifies an event by its tag, its wrapper or, if it has neither, its fields.
fn classify_event(fields: Fields<'_>) -> Option<(EventKind, Fields<'_>)> {
    let tag = fields.get_string("kind");
    if let Some((kind, ..)) = EVENT_NAMES.iter().find(|(_, name, _)| tag.as_deref() == Some(name)) {
        return Some((*kind, fields));
    }
    if let Some(event) = EVENT_NAMES.iter().find_map(|(kind, _, name)| Some((*kind, fields.get_object(name)?))) {
        return Some(event);
    }
    let has_field = |name| fields.get_json(name).is_some();
    let kind = if has_field("artifact") {
        EventKind::ArtifactUpdate
    } else if has_field("status") && has_field("id") {
        EventKind::Task
    } else if has_field("status") && has_field("taskId") {
        EventKind::StatusUpdate
    } else if has_field("parts") {
        EventKind::Message
    } else {
        return None;
    };
    Some((kind, fields))
}

struct Decoder {
    dialect: Dialect,
    remaining_item_count: usize,
    /// Replaces an unknown state. If `None`, an unknown state is an error.
    fallback_state: Option<State>,
}

impl Decoder {
    fn decode_task(&mut self, fields: &Fields<'_>) -> Result<RemoteTask> {
        let mut artifacts = Vec::new();
        for json in self.split_list(fields.get_json("artifacts"))? {
            let Ok(artifact_fields) = Fields::parse(json) else { continue };
            let mut artifact = self.decode_artifact(&artifact_fields)?;
            if artifact.artifact_id.is_empty() {
                artifact.artifact_id = RemoteTask::format_artifact_id(artifacts.len());
            }
            artifacts.push(artifact);
        }
        Ok(RemoteTask {
            id: fields.get_scalar("id").unwrap_or_default(),
            context_id: fields.get_scalar("contextId").unwrap_or_default(),
            status: self.decode_status(fields)?,
            artifacts,
            metadata: fields.get_metadata(),
        })
    }

    /// Decodes the `status` field of `parent`.
    fn decode_status(&mut self, parent: &Fields<'_>) -> Result<TaskStatus> {
        let fields = parent.get_object("status").unwrap_or_default();
        let state_name: Option<String> = fields.get_scalar("state").or_else(|| parent.get_string("status"));
        let state = state_name.as_deref().and_then(parse_state).or(self.fallback_state).ok_or_else(|| {
            DecodeError::UnknownState(state_name.map_or("absent".into(), |name| {
                format!("{:?}", &name[..name.floor_char_boundary(MAX_QUOTED_STATE_BYTES)])
            }))
        })?;
        let message = match fields.get_object("message") {
            Some(message) => Some(self.decode_message(&message)?),
            None => fields.get_string("message").map(|text| Message::new(Role::Agent, vec![Part::text(text)])),
        };
        let timestamp = fields.get_string("timestamp").and_then(|text| text.parse().ok());
        Ok(TaskStatus { state, message, timestamp: timestamp.unwrap_or_else(Timestamp::now) })
    }

    fn decode_message(&mut self, fields: &Fields<'_>) -> Result<Message> {
        let is_user = matches!(fields.get_scalar::<String>("role").as_deref(), Some("ROLE_USER" | "user" | "1"));
        Ok(Message {
            message_id: fields.get_scalar("messageId").unwrap_or_else(generate_id),
            context_id: fields.get_scalar("contextId"),
            task_id: fields.get_scalar("taskId"),
            role: if is_user { Role::User } else { Role::Agent },
            parts: self.decode_parts(fields.get_json("parts").or_else(|| fields.get_json("content")))?,
            metadata: fields.get_metadata(),
            extensions: self.decode_strings(fields.get_json("extensions"))?,
            reference_task_ids: self.decode_strings(fields.get_json("referenceTaskIds"))?,
        })
    }

    fn decode_artifact(&mut self, fields: &Fields<'_>) -> Result<Artifact> {
        Ok(Artifact {
            artifact_id: fields.get_scalar::<Id>("artifactId").unwrap_or_default(),
            name: fields.get_string("name"),
            description: fields.get_string("description"),
            parts: self.decode_parts(fields.get_json("parts"))?,
            metadata: fields.get_metadata(),
            extensions: self.decode_strings(fields.get_json("extensions"))?,
        })
    }

    fn decode_parts(&mut self, list: Option<&str>) -> Result<Vec<Part>> {
        Ok(self.split_list(list)?.into_iter().filter_map(|json| decode_part(self.dialect, json)).collect())
    }

    fn decode_strings(&mut self, list: Option<&str>) -> Result<Vec<String>> {
        Ok(self.split_list(list)?.into_iter().filter_map(parse_string).collect())
    }

    fn split_list<'a>(&mut self, list: Option<&'a str>) -> Result<Vec<&'a str>> {
        let items = list.map(|json| split_items(json, self.remaining_item_count + 1)).unwrap_or_default();
        self.remaining_item_count =
            self.remaining_item_count.checked_sub(items.len()).ok_or(DecodeError::TooManyItems)?;
        Ok(items)
    }
}

/// Accepts the enum number, and the name in the spelling of any version.
fn parse_state(name: &str) -> Option<State> {
    if let Ok(number) = name.parse() {
        return State::from_number(number);
    }
    let label = name.to_ascii_lowercase().replace('_', "-");
    match label.strip_prefix("task-state-").unwrap_or(&label) {
        "cancelled" => Some(State::Canceled),
        label => State::from_label(label),
    }
}
