//! The contract's values as JSON.

use warren_sdk::agents::{Report, Update};
use warren_sdk::{Artifact, Content, Message, Part, Role, Value, json, serde_json};

pub fn decode_text(bytes: Vec<u8>) -> String {
    String::from_utf8_lossy(&bytes).into()
}

pub fn parse_json(json: &str) -> Value {
    serde_json::from_str(json).expect("the host returns valid JSON")
}

pub fn render_parts(parts: &[Part]) -> Value {
    parts.iter().map(render_part).collect()
}

fn render_part(part: &Part) -> Value {
    let (kind, content) = match &part.content {
        Content::Text(text) => ("text", json!(text)),
        Content::Bytes(bytes) => ("bytes", json!(bytes)),
        Content::Url(url) => ("url", json!(url)),
        Content::Data(data) => ("data", parse_json(data)),
    };
    json!({
        kind: content,
        "mediaType": part.media_type,
        "filename": part.filename,
        "metadata": part.metadata.as_deref().map(parse_json),
    })
}

pub fn render_message(message: &Message) -> Value {
    json!({
        "id": message.id,
        "role": if message.role == Role::User { "user" } else { "agent" },
        "text": message.text(),
        "parts": render_parts(&message.parts),
        "metadata": message.metadata.as_deref().map(parse_json),
        "extensions": message.extensions,
        "referenceTaskIds": message.reference_task_ids,
    })
}

pub fn render_artifact(artifact: &Artifact) -> Value {
    json!({
        "id": artifact.id,
        "name": artifact.name,
        "description": artifact.description,
        "parts": render_parts(&artifact.parts),
        "metadata": artifact.metadata.as_deref().map(parse_json),
        "extensions": artifact.extensions,
    })
}

pub fn render_update(update: &Update) -> Value {
    match update {
        Update::Status(status) => {
            json!({"state": status.state.name(), "text": status.message.as_ref().map(Message::text)})
        }
        Update::Artifact(chunk) => {
            json!({"artifact": render_artifact(&chunk.artifact), "append": chunk.append, "last": chunk.last_chunk})
        }
    }
}

pub fn render_report(report: &Report, updates: &[Value]) -> Value {
    json!({
        "updates": updates,
        "taskId": report.task_id,
        "contextId": report.context_id,
        "state": report.status.state.name(),
        "message": report.status.message.as_ref().map(render_message),
        "artifacts": Value::from_iter(report.artifacts.iter().map(render_artifact)),
        "text": report.text(),
    })
}
