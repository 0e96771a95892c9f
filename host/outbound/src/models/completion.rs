//! Accumulates a completion from the events of any API.

use serde_json::Value;
use warren_host_a2a::generate_id;
use warren_host_config::Size;

use super::{
    request::{AssistantMessage, ToolCall},
    usage::TokenUsage,
};
use crate::error::{Code, Result};

/// About a million tokens, more than any model generates in one completion.
pub const MAX_COMPLETION_BYTES: usize = 4 << 20;
const MAX_TOOL_CALLS: usize = 128;
/// The approximate memory of a parsed JSON object beyond its text, so that many small items are bounded too.
const ITEM_OVERHEAD_BYTES: usize = 512;

#[derive(Clone, Debug, PartialEq)]
pub struct Completion {
    pub message: AssistantMessage,
    /// `stop`, `tool_calls`, `length` or `content_filter`. A reason that the host does not know is kept as it is.
    pub finish_reason: String,
    pub usage: TokenUsage,
}

#[derive(Default)]
pub(super) struct CompletionBuilder {
    /// The text that has not been passed to the reader.
    pending_text: String,
    tool_calls: Vec<ToolCall>,
    finish_reason: Option<String>,
    is_refusal: bool,
    has_ended: bool,
    /// The size of the text, reasoning and tool calls, from which output tokens are estimated.
    generated_bytes: usize,
    /// The size of what the decoder keeps as reasoning state.
    retained_bytes: usize,
}

impl CompletionBuilder {
    pub fn push_text(&mut self, text: &str) {
        self.count_generated_bytes(text.len());
        self.pending_text.push_str(text);
    }

    pub fn push_refusal(&mut self, text: &str) {
        self.is_refusal |= !text.is_empty();
        self.push_text(text);
    }

    pub fn take_pending_text(&mut self) -> String {
        std::mem::take(&mut self.pending_text)
    }

    /// Returns the index of the new call. An ID is generated if `id` is empty.
    pub fn start_tool_call(&mut self, id: &str, name: &str) -> Result<usize> {
        if self.tool_calls.len() == MAX_TOOL_CALLS {
            return Err(
                Code::Limit.with_message(format_args!("the completion has more than {MAX_TOOL_CALLS} tool calls"))
            );
        }
        self.count_generated_bytes(id.len() + name.len());
        let id = if id.is_empty() { generate_id().to_string() } else { id.into() };
        self.tool_calls.push(ToolCall { id, name: name.into(), arguments: String::new() });
        Ok(self.tool_calls.len() - 1)
    }

    pub fn set_tool_name(&mut self, call_index: usize, name: &str) {
        if !name.is_empty() && name != self.tool_calls[call_index].name {
            self.count_generated_bytes(name.len());
            self.tool_calls[call_index].name = name.into();
        }
    }

    /// `arguments` is a fragment of JSON text or, from an API that does not stream them, the whole object.
    pub fn push_arguments(&mut self, call_index: usize, arguments: &Value) {
        let fragment = match arguments {
            Value::Null => return,
            Value::String(text) => text.clone(),
            object => object.to_string(),
        };
        self.count_generated_bytes(fragment.len());
        self.tool_calls[call_index].arguments.push_str(&fragment);
    }

    pub fn tool_calls(&self) -> &[ToolCall] {
        &self.tool_calls
    }

    /// Converts the provider's `reason` to its Chat Completions name. Fails if it means that generation failed.
    pub fn set_finish_reason(&mut self, reason: &str) -> Result<()> {
        // Gemini's OpenAI-compatible API appends its own reason, as in `content_filter: RECITATION`.
        let name = reason.split(':').next().unwrap_or(reason).to_ascii_lowercase();
        let common_name = match name.as_str() {
            "" | "finish_reason_unspecified" => return Ok(()),
            "stop" | "end_turn" | "stop_sequence" | "eos" | "eos_token" | "tool_calls" | "tool_use"
            | "function_call" => "stop",
            "length"
            | "max_tokens"
            | "max_output_tokens"
            | "max_messages"
            | "model_length"
            | "pause_turn"
            | "model_context_window_exceeded"
            | "reasoning_deadline_exceeded" => "length",
            "content_filter"
            | "refusal"
            | "safety"
            | "recitation"
            | "language"
            | "blocklist"
            | "prohibited_content"
            | "spii"
            | "image_safety"
            | "image_prohibited_content"
            | "image_recitation"
            | "escalation" => "content_filter",
            "error"
            | "aborted"
            | "other"
            | "insufficient_system_resource"
            | "schema_enforcement_failed"
            | "function_call_filter"
            | "malformed_function_call"
            | "malformed_response"
            | "unexpected_tool_call"
            | "too_many_tool_calls"
            | "missing_thought_signature"
            | "pup_limited_disabled" => {
                return Err(
                    Code::Unavailable.with_message(format_args!("the model failed with the finish reason {name}"))
                );
            }
            _ => reason,
        };
        self.finish_reason = Some(common_name.into());
        Ok(())
    }

    pub fn has_finish_reason(&self) -> bool {
        self.finish_reason.is_some()
    }

    /// Gemini and Ollama report `stop` after tool calls, and OpenAI reports it after a refusal.
    pub fn get_finish_reason(&self) -> &str {
        match self.finish_reason.as_deref().unwrap_or("stop") {
            "stop" if self.is_refusal => "content_filter",
            "stop" if !self.tool_calls.is_empty() => "tool_calls",
            reason => reason,
        }
    }

    /// Records the API's terminal event, after which the connection is not read.
    pub fn mark_ended(&mut self) {
        self.has_ended = true;
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    pub fn count_generated_bytes(&mut self, byte_count: usize) {
        self.generated_bytes += byte_count;
    }

    /// Reverts [`Self::count_generated_bytes`] for content that is about to be pushed in full.
    pub fn discount_generated_bytes(&mut self, byte_count: usize) {
        self.generated_bytes = self.generated_bytes.saturating_sub(byte_count);
    }

    pub fn generated_bytes(&self) -> usize {
        self.generated_bytes
    }

    pub fn count_retained_bytes(&mut self, byte_count: usize) {
        self.retained_bytes += byte_count;
    }

    pub fn count_retained_item(&mut self, item: &Value) {
        self.count_retained_bytes(item.to_string().len() + ITEM_OVERHEAD_BYTES);
    }

    pub fn check_size(&self) -> Result<()> {
        if self.generated_bytes.max(self.retained_bytes) > MAX_COMPLETION_BYTES {
            let limit = Size(MAX_COMPLETION_BYTES as u64);
            return Err(Code::Limit.with_message(format_args!("the completion exceeds the limit of {limit}")));
        }
        Ok(())
    }
}
