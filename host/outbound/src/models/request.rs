//! A chat request, independent of the API that it is sent to.

use std::collections::BTreeMap;

use warren_host_a2a::{Content, Json, JsonObject, Part};

use super::usage::BYTES_PER_TOKEN;

const TOKENS_PER_IMAGE: usize = 1000;

#[derive(Clone, Debug, Default)]
pub struct ChatRequest {
    pub messages: Vec<ChatMessage>,
    pub tools: Vec<ToolDefinition>,
    pub output_schema: Option<Json>,
    pub options: Option<JsonObject>,
    /// The provider's reasoning state, by index into `messages`. Set by `ReasoningLog::attach_to_request`.
    pub reasoning_states: BTreeMap<usize, Json>,
}

#[derive(Clone, Debug)]
pub enum ChatMessage {
    System(String),
    User(Vec<Part>),
    Assistant(AssistantMessage),
    Tool { call_id: String, text: String },
}

#[derive(Clone, Debug)]
pub struct ToolDefinition {
    pub name: String,
    pub description: String,
    pub input_schema: Json,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct AssistantMessage {
    pub text: String,
    pub tool_calls: Vec<ToolCall>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    pub arguments: String,
}

impl ChatMessage {
    fn estimate_size(&self) -> usize {
        match self {
            Self::System(text) => text.len(),
            Self::Tool { call_id, text } => call_id.len() + text.len(),
            Self::User(parts) => parts.iter().map(estimate_part_size).sum(),
            Self::Assistant(AssistantMessage { text, tool_calls }) => {
                let call_sizes = tool_calls.iter().map(|call| call.id.len() + call.name.len() + call.arguments.len());
                text.len() + call_sizes.sum::<usize>()
            }
        }
    }
}

fn estimate_part_size(part: &Part) -> usize {
    match &part.content {
        _ if is_image(part) => TOKENS_PER_IMAGE * BYTES_PER_TOKEN,
        Content::Text(text) | Content::Url(text) => text.len(),
        Content::Data(data) => data.as_str().len(),
        Content::Bytes(bytes) => bytes.len(),
    }
}

impl ChatRequest {
    /// Estimates the input tokens from the request's size, plus one per message.
    pub fn estimate_tokens(&self) -> u64 {
        let message_sizes = self.messages.iter().map(ChatMessage::estimate_size);
        let tool_sizes =
            self.tools.iter().map(|tool| tool.name.len() + tool.description.len() + tool.input_schema.as_str().len());
        let schema_size = self.output_schema.as_ref().map(|schema| schema.as_str().len());
        let options_size = self.options.as_ref().map(|options| options.as_str().len());
        let state_sizes = self.reasoning_states.values().map(|state| state.as_str().len());
        let total_size: usize =
            message_sizes.chain(state_sizes).chain(tool_sizes).chain(schema_size).chain(options_size).sum();
        (total_size.div_ceil(BYTES_PER_TOKEN) + self.messages.len()) as u64
    }

    pub(super) fn iter_system_texts(&self) -> impl Iterator<Item = &str> {
        self.messages.iter().filter_map(|message| match message {
            ChatMessage::System(text) => Some(text.as_str()),
            _ => None,
        })
    }
}

/// Only inline bytes count as an image. The model server would fetch a URL, which would bypass `allow_hosts` (SSRF).
pub(super) fn is_image(part: &Part) -> bool {
    matches!(part.content, Content::Bytes(_)) && part.effective_media_type().to_ascii_lowercase().starts_with("image/")
}
