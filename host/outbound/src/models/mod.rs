//! The client for chat and embeddings APIs.

mod budget;
mod chat;
mod client;
mod codecs;
mod completion;
mod embedder;
mod embeddings;
mod fallback;
mod mock;
mod options;
mod output_schema;
mod reasoning;
mod request;
mod schema_validation;
mod send;
mod transport;
mod usage;
mod wire;

pub use budget::TokenBudget;
pub use chat::ChatStream;
pub use client::ModelClient;
pub use completion::{Completion, MAX_COMPLETION_BYTES};
pub use embedder::Embedder;
pub use embeddings::Vector;
pub(crate) use options::{convert_to_camel_case, translate_options};
pub use reasoning::{ReasoningEntry, ReasoningLog};
pub use request::{AssistantMessage, ChatMessage, ChatRequest, ToolCall, ToolDefinition};
pub use transport::build_model_request;
pub use usage::{BYTES_PER_TOKEN, TokenUsage};
