//! The conversation, and the part of it that later tasks of the same context load.

use serde::{Deserialize, Serialize};
use warren_sdk::models::{Answer, ChatMessage, ToolCall};
use warren_sdk::state::Scope;
use warren_sdk::{Content, Part, Result};

const STATE_KEY: &str = "conversation";

#[derive(Clone, Serialize, Deserialize)]
pub struct PendingCall {
    pub id: String,
    pub name: String,
    pub arguments: String,
}

impl From<ToolCall> for PendingCall {
    fn from(ToolCall { id, name, arguments }: ToolCall) -> Self {
        Self { id, name, arguments }
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Entry {
    User(String),
    Assistant { text: String, calls: Vec<PendingCall> },
    Tool { id: String, text: String },
}

impl Entry {
    pub fn to_chat_message(&self) -> ChatMessage {
        match self.clone() {
            Self::User(text) => ChatMessage::user(text),
            Self::Assistant { text, calls } => {
                let calls =
                    calls.into_iter().map(|PendingCall { id, name, arguments }| ToolCall { id, name, arguments });
                ChatMessage::Assistant(Answer { text, tool_calls: calls.collect() })
            }
            Self::Tool { id, text } => ChatMessage::tool(id, text),
        }
    }

    fn get_text(&self) -> &str {
        match self {
            Self::User(text) | Self::Assistant { text, .. } | Self::Tool { text, .. } => text,
        }
    }
}

/// Parts as text for a model, with files by name.
pub fn format_parts(parts: &[Part]) -> String {
    let lines = parts.iter().map(|part| match &part.content {
        Content::Text(text) | Content::Data(text) => text.clone(),
        Content::Url(url) => format!("[file at {url}]"),
        Content::Bytes(bytes) => {
            let name = part.filename.as_deref().or(part.media_type.as_deref()).unwrap_or("unnamed");
            format!("[file {name}, {} bytes]", bytes.len())
        }
    });
    lines.collect::<Vec<_>>().join("\n")
}

/// At most `max_bytes` of `text`, with a marker if it was truncated.
pub fn truncate_text(text: &str, max_bytes: usize) -> String {
    const TRUNCATION_MARKER: &str = "[…]";
    if text.len() <= max_bytes {
        return text.into();
    }
    format!(
        "{}{TRUNCATION_MARKER}",
        &text[..text.floor_char_boundary(max_bytes.saturating_sub(TRUNCATION_MARKER.len()))]
    )
}

pub fn load_history() -> Result<Vec<Entry>> {
    Ok(Scope::Context.load(STATE_KEY)?.unwrap_or_default())
}

/// Adds a task's request and its final answer, then evicts the oldest pairs until the rest fit in `max_bytes`.
pub fn append_history(entries: &[Entry], max_bytes: usize) -> Result<()> {
    /// Counted for each entry beside its text, so that many empty ones are bounded too.
    const ENTRY_OVERHEAD_BYTES: usize = 32;
    let [request, .., answer] = entries else { return Ok(()) };
    let max_entry_bytes = (max_bytes / 2).saturating_sub(ENTRY_OVERHEAD_BYTES);
    let exchange = [
        Entry::User(truncate_text(request.get_text(), max_entry_bytes)),
        Entry::Assistant { text: truncate_text(answer.get_text(), max_entry_bytes), calls: Vec::new() },
    ];
    Scope::Context.update(STATE_KEY, |history: Option<Vec<Entry>>| {
        let mut history = history.unwrap_or_default();
        history.extend_from_slice(&exchange);
        let mut total_bytes = 0;
        let retained_pairs = history.rchunks(2).take_while(|pair| {
            total_bytes += pair.iter().map(|entry| entry.get_text().len() + ENTRY_OVERHEAD_BYTES).sum::<usize>();
            total_bytes <= max_bytes
        });
        let start = history.len().saturating_sub(2 * retained_pairs.count());
        history.split_off(start)
    })?;
    Ok(())
}
