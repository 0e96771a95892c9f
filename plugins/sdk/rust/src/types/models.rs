//! The data types of the `models` service.

use super::content::Part;

/// A function that the model may ask to have called.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Tool {
    pub name: String,
    pub description: String,
    /// A JSON Schema for its arguments.
    pub input_schema: String,
}

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// As the model wrote them: meant to be a JSON object, but unchecked.
    pub arguments: String,
}

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Answer {
    pub text: String,
    pub tool_calls: Vec<ToolCall>,
}

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct ToolResult {
    pub call_id: String,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum ChatMessage {
    System(String),
    /// Text, data and images.
    User(Vec<Part>),
    Assistant(Answer),
    Tool(ToolResult),
}

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct ChatRequest {
    pub messages: Vec<ChatMessage>,
    pub tools: Vec<Tool>,
    pub output_schema: Option<String>,
    pub options: Option<String>,
}

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Completion {
    pub answer: Answer,
    /// As the model gave it, such as `stop`, `length` or `tool_calls`.
    pub finish_reason: String,
    pub input_tokens: u64,
    pub output_tokens: u64,
}
