//! Chat with the language models that the operator granted.

use serde_json::Value;

use crate::error::HostError;
pub use crate::host::models::{Chat, granted, start};
use crate::types::content::Reply;
pub use crate::types::models::{Answer, ChatMessage, ChatRequest, Completion, Tool, ToolCall, ToolResult};

/// Asks a model and waits for its whole answer. [`start`] streams it instead.
pub fn complete(model: &str, request: &ChatRequest) -> Result<Completion, HostError> {
    start(model, request)?.finish()
}

impl ChatMessage {
    pub fn system(instruction: impl Into<String>) -> Self {
        Self::System(instruction.into())
    }

    pub fn user(content: impl Into<Reply>) -> Self {
        Self::User(content.into().parts)
    }

    pub fn assistant(text: impl Into<String>) -> Self {
        Self::Assistant(Answer { text: text.into(), tool_calls: Vec::new() })
    }

    pub fn tool(call_id: impl Into<String>, text: impl Into<String>) -> Self {
        Self::Tool(ToolResult { call_id: call_id.into(), text: text.into() })
    }
}

impl ChatRequest {
    pub fn new(messages: impl Into<Vec<ChatMessage>>) -> Self {
        Self { messages: messages.into(), tools: Vec::new(), output_schema: None, options: None }
    }

    pub fn tools(self, tools: impl Into<Vec<Tool>>) -> Self {
        Self { tools: tools.into(), ..self }
    }

    /// A JSON Schema that the answer's text must follow.
    pub fn output_schema(self, schema: Value) -> Self {
        Self { output_schema: Some(schema.to_string()), ..self }
    }

    /// Sampling options, such as `temperature` and `max_tokens`.
    pub fn options(self, options: Value) -> Self {
        Self { options: Some(options.to_string()), ..self }
    }
}
