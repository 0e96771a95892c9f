//! Serializes the model as A2A 0.3 JSON, without copying it.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer, ser::SerializeMap};
use serde_json::value::RawValue;

use crate::{
    event::TaskEventRef,
    json::JsonObject,
    message::{Artifact, Content, Message, Part, Role},
    protojson::Base64,
    requests::{Authentication, PushConfig},
    task::{Task, TaskStatus},
};

/// The metadata key that marks non-object data wrapped as `{"value": …}`, the convention of the official Python SDK.
pub(crate) const WRAPPED_DATA_MARKER: &str = "data_part_compat";

/// Serializes the borrowed value as A2A 0.3.
pub struct Wire<'a, T: ?Sized>(pub &'a T);

/// Serializes an object. Members after the semicolon are `Option`s, omitted when `None`.
macro_rules! serialize_object {
    ($serializer:expr, { $($key:literal: $value:expr),* $(; $($optional_key:literal: $optional:expr),*)? }) => {{
        let mut map = $serializer.serialize_map(None)?;
        $(map.serialize_entry($key, &$value)?;)*
        $($(if let Some(value) = &$optional {
            map.serialize_entry($optional_key, value)?;
        })*)?
        map.end()
    }};
}

fn as_non_empty<T>(list: &[T]) -> Option<&[T]> {
    (!list.is_empty()).then_some(list)
}

/// A generic impl for `[T]` would overflow trait resolution on nested slices.
macro_rules! impl_serialize_for_slices {
    ($($item:ty),*) => {$(
        impl Serialize for Wire<'_, [$item]> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_seq(self.0.iter().map(Wire))
            }
        }
    )*};
}

impl_serialize_for_slices!(Part, Message, Artifact, PushConfig);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct File<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    bytes: Option<Base64<&'a [u8]>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    uri: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mime_type: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'a str>,
}

impl Serialize for Wire<'_, Part> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Part { content, media_type, filename, metadata } = self.0;
        let build_file = |bytes, uri| File { bytes, uri, mime_type: media_type.as_deref(), name: filename.as_deref() };
        match content {
            Content::Text(text) => {
                serialize_object!(serializer, { "kind": "text", "text": text; "metadata": metadata })
            }
            Content::Bytes(bytes) => {
                let file = build_file(Some(Base64(bytes)), None);
                serialize_object!(serializer, { "kind": "file", "file": file; "metadata": metadata })
            }
            Content::Url(url) => {
                let file = build_file(None, Some(url));
                serialize_object!(serializer, { "kind": "file", "file": file; "metadata": metadata })
            }
            Content::Data(data) if data.is_object() => {
                serialize_object!(serializer, { "kind": "data", "data": data; "metadata": metadata })
            }
            Content::Data(data) => {
                let mut marked_metadata = metadata.as_ref().map(JsonObject::parse_members).unwrap_or_default();
                marked_metadata.insert(WRAPPED_DATA_MARKER.to_owned(), RawValue::TRUE);
                let wrapped_data = BTreeMap::from([("value", data)]);
                serialize_object!(serializer, { "kind": "data", "data": wrapped_data, "metadata": marked_metadata })
            }
        }
    }
}

impl Serialize for Wire<'_, Message> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let message = self.0;
        serialize_object!(serializer, {
            "kind": "message",
            "messageId": message.message_id,
            "role": if message.role == Role::User { "user" } else { "agent" },
            "parts": Wire(message.parts.as_slice());
            "contextId": message.context_id,
            "taskId": message.task_id,
            "metadata": message.metadata,
            "extensions": as_non_empty(&message.extensions),
            "referenceTaskIds": as_non_empty(&message.reference_task_ids)
        })
    }
}

impl Serialize for Wire<'_, Artifact> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let artifact = self.0;
        serialize_object!(serializer, {
            "artifactId": artifact.artifact_id,
            "parts": Wire(artifact.parts.as_slice());
            "name": artifact.name,
            "description": artifact.description,
            "metadata": artifact.metadata,
            "extensions": as_non_empty(&artifact.extensions)
        })
    }
}

impl Serialize for Wire<'_, TaskStatus> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let TaskStatus { state, message, timestamp } = self.0;
        let message = message.as_ref().map(Wire);
        serialize_object!(serializer, { "state": state.as_label(), "timestamp": timestamp; "message": message })
    }
}

impl Serialize for Wire<'_, Task> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let task = self.0;
        serialize_object!(serializer, {
            "kind": "task",
            "id": task.id,
            "contextId": task.context_id,
            "status": Wire(&task.status),
            "metadata": task.metadata;
            "artifacts": as_non_empty(&task.artifacts).map(Wire),
            "history": as_non_empty(&task.history).map(Wire)
        })
    }
}

impl Serialize for Wire<'_, TaskEventRef<'_>> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self.0 {
            TaskEventRef::Task(task) => Wire(task).serialize(serializer),
            TaskEventRef::Message(message) => Wire(message).serialize(serializer),
            TaskEventRef::StatusUpdate { task_id, context_id, status } => serialize_object!(serializer, {
                "kind": "status-update",
                "taskId": task_id,
                "contextId": context_id,
                "status": Wire(status),
                "final": !status.state.is_active()
            }),
            TaskEventRef::ArtifactUpdate { task_id, context_id, chunk } => serialize_object!(serializer, {
                "kind": "artifact-update",
                "taskId": task_id,
                "contextId": context_id,
                "artifact": Wire(&chunk.artifact),
                "append": chunk.append,
                "lastChunk": chunk.last_chunk
            }),
        }
    }
}

impl Serialize for Wire<'_, Authentication> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serialize_object!(serializer, { "schemes": [&self.0.scheme]; "credentials": self.0.credentials })
    }
}

impl Serialize for Wire<'_, PushConfig> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serialize_object!(serializer, { "taskId": self.0.task_id, "pushNotificationConfig": WebhookConfig(self.0) })
    }
}

struct WebhookConfig<'a>(&'a PushConfig);

impl Serialize for WebhookConfig<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let PushConfig { id, url, token, authentication, .. } = self.0;
        let authentication = authentication.as_ref().map(Wire);
        serialize_object!(serializer, { "url": url; "id": id, "token": token, "authentication": authentication })
    }
}
