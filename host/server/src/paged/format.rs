//! Encodes the fragments of a task with the ordinary codecs, so that they concatenate to the encoding of the whole task.

use prost::{
    Message as _,
    encoding::{self, WireType},
};
use serde::Serialize;
use warren_host_a2a::{
    self as a2a, Artifact, ErrorKind, Message, Part, State, Task, TaskMetadata, TaskPage, TaskStatus, Timestamp,
    protobuf::write, v03,
};
use warren_host_store::TaskRecord;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum TaskFormat {
    Json,
    JsonV03,
    Protobuf,
}

/// A field of the A2A schema.
#[derive(Clone, Copy)]
pub(super) struct Field {
    pub json_name: &'static str,
    pub number: u32,
}

impl Field {
    pub const TASK_STATUS: Self = Self { json_name: "status", number: 3 };
    pub const TASK_ARTIFACTS: Self = Self { json_name: "artifacts", number: 4 };
    pub const TASK_HISTORY: Self = Self { json_name: "history", number: 5 };
    pub const STATUS_MESSAGE: Self = Self { json_name: "message", number: 2 };
    pub const ARTIFACT_PARTS: Self = Self { json_name: "parts", number: 4 };
    pub const LISTING_TASKS: Self = Self { json_name: "tasks", number: 1 };
    /// In both `SendMessageResponse` and `StreamResponse`.
    pub const RESULT_TASK: Self = Self { json_name: "task", number: 1 };

    /// The protobuf key of a length-delimited field, which is one byte for a number under 16.
    pub fn to_key(self) -> u8 {
        (self.number << 3) as u8 | WireType::LengthDelimited as u8
    }

    /// The protobuf key and length of a value of `byte_count` bytes.
    pub fn encode_header(self, byte_count: usize) -> Vec<u8> {
        let mut header = vec![self.to_key()];
        encoding::encode_varint(byte_count as u64, &mut header);
        header
    }
}

/// The encoding of a value, split where the content of one of its fields belongs.
pub(super) struct Template {
    pub prefix: Vec<u8>,
    pub suffix: Vec<u8>,
}

impl Template {
    /// Splits `json` inside the first empty array named `field`. A string cannot match, as its quotes are escaped.
    fn split_at_array(mut json: Vec<u8>, field: Field) -> a2a::Result<Self> {
        let pattern = format!("\"{}\":[]", field.json_name);
        let index = json.windows(pattern.len()).position(|window| window == pattern.as_bytes());
        let index =
            index.ok_or_else(|| ErrorKind::Internal.with_message(format_args!("no {pattern} in a template")))?;
        Ok(Self { suffix: json.split_off(index + pattern.len() - 1), prefix: json })
    }

    /// Splits `json` before the closing brace of its object, where further members can follow.
    fn split_at_end(mut json: Vec<u8>) -> Self {
        Self { suffix: json.split_off(json.len().saturating_sub(1)), prefix: json }
    }

    /// Protobuf fields may come in any order.
    fn from_protobuf(message: &impl prost::Message) -> Self {
        Self { prefix: message.encode_to_vec(), suffix: Vec::new() }
    }
}

impl TaskFormat {
    pub(super) fn is_json(self) -> bool {
        self != Self::Protobuf
    }

    fn write_json<T: Serialize>(self, value: &T, output: &mut Vec<u8>)
    where
        for<'a> v03::Wire<'a, T>: Serialize,
    {
        // Cannot fail: every protocol value is representable in JSON, and writing to a `Vec` is infallible.
        let _ = match self {
            Self::JsonV03 => serde_json::to_writer(output, &v03::Wire(value)),
            _ => serde_json::to_writer(output, value),
        };
    }

    fn encode_json<T: Serialize>(self, value: &T) -> Vec<u8>
    where
        for<'a> v03::Wire<'a, T>: Serialize,
    {
        let mut json = Vec::new();
        self.write_json(value, &mut json);
        json
    }

    /// Writes an item of a task's history. Its first byte is a comma or a protobuf key, which the caller may replace.
    pub(super) fn write_message(self, task: &Task, message: Message, output: &mut Vec<u8>) -> a2a::Result<()> {
        if self.is_json() {
            output.push(b',');
            self.write_json(&message, output);
            return Ok(());
        }
        let encoded_task = write::encode_task(Task { history: vec![message], ..task.clone() })?;
        encoding::message::encode_repeated(Field::TASK_HISTORY.number, &encoded_task.history, output);
        Ok(())
    }

    /// Writes items of an artifact's parts, each with a leading comma or protobuf key.
    pub(super) fn write_parts(self, task: &Task, parts: Vec<Part>, output: &mut Vec<u8>) -> a2a::Result<()> {
        if self.is_json() {
            for part in parts {
                output.push(b',');
                self.write_json(&part, output);
            }
            return Ok(());
        }
        let artifact = Artifact {
            artifact_id: task.id.clone(),
            name: None,
            description: None,
            parts,
            metadata: None,
            extensions: Vec::new(),
        };
        for artifact in write::encode_task(Task { artifacts: vec![artifact], ..task.clone() })?.artifacts {
            encoding::message::encode_repeated(Field::ARTIFACT_PARTS.number, &artifact.parts, output);
        }
        Ok(())
    }

    pub(super) fn encode_task(self, task: Task) -> a2a::Result<Vec<u8>> {
        Ok(if self.is_json() { self.encode_json(&task) } else { write::encode_task(task)?.encode_to_vec() })
    }

    /// `artifact` has no parts.
    pub(super) fn create_artifact_template(self, task: &Task, artifact: Artifact) -> a2a::Result<Template> {
        if self.is_json() {
            return Template::split_at_array(self.encode_json(&artifact), Field::ARTIFACT_PARTS);
        }
        let mut encoded_task = write::encode_task(Task { artifacts: vec![artifact], ..task.clone() })?;
        Ok(Template::from_protobuf(&encoded_task.artifacts.pop().unwrap_or_default()))
    }

    /// Returns the templates of `task` without its status, and of that status. `task` has no messages or artifacts.
    pub(super) fn create_task_templates(self, task: &Task) -> a2a::Result<(Template, Template)> {
        if self.is_json() {
            #[derive(Serialize)]
            #[serde(rename_all = "camelCase")]
            struct TaskHeader<'a> {
                #[serde(skip_serializing_if = "Option::is_none")]
                kind: Option<&'static str>,
                id: &'a str,
                context_id: &'a str,
                metadata: &'a TaskMetadata,
            }
            let kind = (self == Self::JsonV03).then_some("task");
            let header = TaskHeader { kind, id: &task.id, context_id: &task.context_id, metadata: &task.metadata };
            let json = serde_json::to_vec(&header).map_err(|error| ErrorKind::Internal.with_message(error))?;
            return Ok((Template::split_at_end(json), Template::split_at_end(self.encode_json(&task.status))));
        }
        let mut encoded_task = write::encode_task(task.clone())?;
        let status = encoded_task.status.take().unwrap_or_default();
        Ok((Template::from_protobuf(&encoded_task), Template::from_protobuf(&status)))
    }

    /// `page` has no tasks. A2A 0.3 has no listing.
    pub(super) fn create_listing_template(self, page: TaskPage) -> a2a::Result<Template> {
        if self.is_json() {
            let json = serde_json::to_vec(&page).map_err(|error| ErrorKind::Internal.with_message(error))?;
            return Template::split_at_array(json, Field::LISTING_TASKS);
        }
        Ok(Template::from_protobuf(&write::encode_task_page(page)?))
    }
}

/// Builds the task of `record` with no messages or artifacts, and a placeholder status.
pub(super) fn create_empty_task(record: &TaskRecord) -> Task {
    Task {
        id: record.key.id.clone(),
        context_id: record.context_id.clone(),
        status: TaskStatus { state: State::Submitted, message: None, timestamp: Timestamp::default() },
        artifacts: Vec::new(),
        history: Vec::new(),
        metadata: TaskMetadata { warren: record.placement.clone() },
    }
}
