//! Matches the reasoning state of earlier completions to the assistant messages of a request.
//!
//! A plugin's messages cannot carry that state, so it is found by a digest of each message.

use std::collections::VecDeque;

use aws_lc_rs::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};
use warren_host_a2a::{Content, Json};
use warren_host_config::ModelConfig;

use super::request::{AssistantMessage, ChatMessage, ChatRequest};

/// Also the number of a request's latest assistant messages that are matched.
const MAX_ENTRY_COUNT: usize = 256;
/// The size of an entry's digests and member names.
const ENTRY_OVERHEAD_BYTES: usize = 256;

/// The reasoning state of one completion, in the format of its API.
#[derive(Clone, Serialize, Deserialize)]
pub struct ReasoningEntry {
    /// Covers the provider, and the message's text and tool calls.
    message_digest: String,
    /// Covers the system messages, the tools and the messages before this one.
    prefix_digest: String,
    /// Anthropic rejects a thinking block whose prefix has changed.
    is_bound_to_prefix: bool,
    state: Json,
}

/// The reasoning state of one conversation, oldest first.
#[derive(Default, Serialize, Deserialize)]
pub struct ReasoningLog {
    entries: VecDeque<ReasoningEntry>,
}

impl ReasoningLog {
    /// An unreadable log is treated as empty, since every provider has a fallback for missing state.
    pub fn decode(bytes: &[u8]) -> Self {
        serde_json::from_slice(bytes).unwrap_or_default()
    }

    pub fn encode(&self) -> Vec<u8> {
        serde_json::to_vec(self).unwrap_or_default()
    }

    /// Appends `entry` and evicts the oldest entries beyond `max_bytes`. An entry that cannot fit is discarded.
    pub fn append_entry(&mut self, entry: ReasoningEntry, max_bytes: usize) {
        let get_size = |entry: &ReasoningEntry| entry.state.as_str().len() + ENTRY_OVERHEAD_BYTES;
        if get_size(&entry) > max_bytes {
            return;
        }
        self.entries.push_back(entry);
        let mut total_bytes: usize = self.entries.iter().map(get_size).sum();
        while total_bytes > max_bytes || self.entries.len() > MAX_ENTRY_COUNT {
            total_bytes -= self.entries.pop_front().as_ref().map_or(total_bytes, get_size);
        }
    }

    /// Sets the reasoning state of each assistant message in `request` that `model` generated.
    pub fn attach_to_request(self, model: &ModelConfig, request: &mut ChatRequest) {
        let assistant_count =
            request.messages.iter().filter(|message| matches!(message, ChatMessage::Assistant(_))).count();
        let mut skipped_count = assistant_count.saturating_sub(MAX_ENTRY_COUNT);
        let mut hasher = ConversationHasher::new(model, request);
        let mut digests = Vec::new();
        for (index, message) in request.messages.iter().enumerate() {
            match message {
                ChatMessage::Assistant(_) if skipped_count > 0 => skipped_count -= 1,
                ChatMessage::Assistant(answer) => digests.push((index, hasher.compute_digests(answer))),
                _ => {}
            }
            hasher.add_message(message);
        }
        // Equal messages are told apart by their prefix, and otherwise by their order. No entry is used twice.
        let mut entries = self.entries;
        for requires_prefix in [true, false] {
            for (index, (message_digest, prefix_digest)) in digests.iter().rev() {
                let is_match = |entry: &ReasoningEntry| {
                    entry.message_digest == *message_digest
                        && (entry.prefix_digest == *prefix_digest || !(requires_prefix || entry.is_bound_to_prefix))
                };
                if !request.reasoning_states.contains_key(index)
                    && let Some(entry) =
                        entries.iter().rposition(is_match).and_then(|position| entries.remove(position))
                {
                    request.reasoning_states.insert(*index, entry.state);
                }
            }
        }
    }
}

pub(super) struct ConversationHasher {
    provider: Context,
    prefix: Context,
}

impl ConversationHasher {
    /// The key is not part of the provider's identity, so that state survives its rotation.
    fn new(model: &ModelConfig, request: &ChatRequest) -> Self {
        let mut provider = Context::new(&SHA256);
        add_fields(&mut provider, [model.get_chat_url(false).as_str(), &model.model]);
        let mut prefix = Context::new(&SHA256);
        // Some APIs take all system messages first, so a later one changes the prefix of every message.
        add_fields(&mut prefix, request.iter_system_texts());
        for tool in &request.tools {
            add_fields(&mut prefix, [&tool.name, &tool.description, tool.input_schema.as_str()]);
        }
        Self { provider, prefix }
    }

    /// Returns a hasher for the completion of `request`.
    pub fn from_request(model: &ModelConfig, request: &ChatRequest) -> Self {
        let mut hasher = Self::new(model, request);
        request.messages.iter().for_each(|message| hasher.add_message(message));
        hasher
    }

    pub fn create_entry(&self, message: &AssistantMessage, state: Json, is_bound_to_prefix: bool) -> ReasoningEntry {
        let (message_digest, prefix_digest) = self.compute_digests(message);
        ReasoningEntry { message_digest, prefix_digest, is_bound_to_prefix, state }
    }

    fn add_message(&mut self, message: &ChatMessage) {
        match message {
            ChatMessage::System(_) => {}
            ChatMessage::User(parts) => {
                let contents = parts.iter().map(|part| match &part.content {
                    Content::Text(text) | Content::Url(text) => text.as_bytes(),
                    Content::Data(data) => data.as_str().as_bytes(),
                    Content::Bytes(bytes) => &bytes[..],
                });
                add_fields(&mut self.prefix, std::iter::once(&b"user"[..]).chain(contents));
            }
            ChatMessage::Assistant(AssistantMessage { text, tool_calls }) => {
                let call_fields = tool_calls.iter().flat_map(|call| [call.id.as_str(), &call.name, &call.arguments]);
                add_fields(&mut self.prefix, ["assistant", text].into_iter().chain(call_fields));
            }
            ChatMessage::Tool { call_id, text } => add_fields(&mut self.prefix, ["tool", call_id, text]),
        }
    }

    /// Returns the message digest and the prefix digest. The first omits the arguments, which a guest may reformat.
    fn compute_digests(&self, message: &AssistantMessage) -> (String, String) {
        let mut context = self.provider.clone();
        let call_fields = message.tool_calls.iter().flat_map(|call| [call.id.as_str(), &call.name]);
        add_fields(&mut context, std::iter::once(message.text.trim()).chain(call_fields));
        (hex::encode(context.finish()), hex::encode(self.prefix.clone().finish()))
    }
}

/// Length prefixes and a terminator make the encoding unambiguous.
fn add_fields(context: &mut Context, fields: impl IntoIterator<Item = impl AsRef<[u8]>>) {
    for field in fields {
        context.update(&(field.as_ref().len() as u64).to_le_bytes());
        context.update(field.as_ref());
    }
    context.update(&u64::MAX.to_le_bytes());
}
