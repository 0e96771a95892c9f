//! Limits the number of JSON values in one gRPC response. Two bytes of JSON can take 100 bytes during conversion.

use crate::{
    error::{ErrorKind, Result},
    event::TaskEventRef,
    json::JsonObject,
    message::{Artifact, Content, Message, Part},
    task::Task,
};

/// Encoded as protobuf, about three times the default message size limit of gRPC clients.
const MAX_JSON_VALUES: usize = 1_000_000;

/// An upper bound on the nested values of `json`: each one follows a `,`, `[` or `{`.
fn count_json_values(json: &str) -> usize {
    memchr::memchr3_iter(b',', b'[', b'{', json.as_bytes()).count()
}

fn count_metadata_values(metadata: &Option<JsonObject>) -> usize {
    metadata.as_ref().map_or(0, |object| count_json_values(object.as_str()))
}

fn count_part_values(part: &Part) -> usize {
    count_metadata_values(&part.metadata)
        + if let Content::Data(data) = &part.content { count_json_values(data.as_str()) } else { 0 }
}

fn count_message_values(message: &Message) -> usize {
    count_metadata_values(&message.metadata) + message.parts.iter().map(count_part_values).sum::<usize>()
}

fn count_artifact_values(artifact: &Artifact) -> usize {
    count_metadata_values(&artifact.metadata) + artifact.parts.iter().map(count_part_values).sum::<usize>()
}

fn count_task_values(task: &Task) -> usize {
    let message_counts = task.history.iter().chain(&task.status.message).map(count_message_values);
    message_counts.chain(task.artifacts.iter().map(count_artifact_values)).sum()
}

/// Fails if `events` together contain more than [`MAX_JSON_VALUES`] JSON values.
pub(super) fn check_value_count<'a>(events: impl IntoIterator<Item = TaskEventRef<'a>>) -> Result<()> {
    let mut total_count = 0;
    for event in events {
        let (event_task_id, value_count) = match event {
            TaskEventRef::Task(task) => (Some(&*task.id), count_task_values(task)),
            TaskEventRef::Message(message) => (None, count_message_values(message)),
            TaskEventRef::StatusUpdate { task_id, status, .. } => {
                (Some(task_id), status.message.iter().map(count_message_values).sum())
            }
            TaskEventRef::ArtifactUpdate { task_id, chunk, .. } => {
                (Some(task_id), count_artifact_values(&chunk.artifact))
            }
        };
        total_count += value_count;
        if total_count > MAX_JSON_VALUES {
            let subject = event_task_id.map_or("the agent's message".into(), |id| format!("task {id}"));
            return Err(ErrorKind::TooLarge.with_message(format_args!(
                "{subject} exceeds the limit of {MAX_JSON_VALUES} JSON values in a gRPC response; request less \
                 history, or use JSON-RPC or HTTP+JSON"
            )));
        }
    }
    Ok(())
}
