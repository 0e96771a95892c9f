//! Counts the tokens of a response as it arrives.

use serde_json::Value;
use warren_host_config::ModelApi;

use crate::models::{BYTES_PER_TOKEN, TokenUsage};

/// Members whose strings the model did not generate.
const METADATA_NAMES: [&str; 5] = ["role", "type", "id", "stop_reason", "signature"];

/// The server's counts, plus an estimate of the output that followed them.
pub struct TokenCounter {
    api: ModelApi,
    estimated_input_tokens: u64,
    reported_usage: TokenUsage,
    unreported_bytes: usize,
}

impl TokenCounter {
    pub fn new(api: ModelApi, estimated_input_tokens: u64) -> Self {
        Self { api, estimated_input_tokens, reported_usage: TokenUsage::default(), unreported_bytes: 0 }
    }

    pub fn get_total(&self) -> u64 {
        let TokenUsage { input_tokens, output_tokens } = self.reported_usage;
        let input_tokens = if self.reported_usage.total() > 0 { input_tokens } else { self.estimated_input_tokens };
        input_tokens
            .saturating_add(output_tokens)
            .saturating_add(self.unreported_bytes.div_ceil(BYTES_PER_TOKEN) as u64)
    }

    /// Counts a stream event or a whole response. Returns whether it has generated output.
    pub fn add_event(&mut self, event: &Value) -> bool {
        let output_bytes = self.count_output_bytes(event);
        let mut event_usage = TokenUsage::default();
        event_usage.update_from_event(self.api, event);
        self.reported_usage.update_from_event(self.api, event);
        self.unreported_bytes = if event_usage.output_tokens > 0 { 0 } else { self.unreported_bytes + output_bytes };
        output_bytes > 0
    }

    /// Counts text that does not parse as output. A guest can cause that where a server echoes its request.
    pub fn add_unparsed_bytes(&mut self, byte_count: usize) {
        self.unreported_bytes += byte_count;
    }

    fn count_output_bytes(&self, event: &Value) -> usize {
        let sum_elements = |list: &str, names: &[&str]| -> usize {
            let elements = event[list].as_array().into_iter().flatten();
            elements.flat_map(|element| names.iter().map(|name| count_string_bytes(&element[name]))).sum()
        };
        match self.api {
            ModelApi::OpenaiChat => sum_elements("choices", &["delta", "message"]),
            ModelApi::OpenaiResponses => count_string_bytes(&event["delta"]) + count_string_bytes(&event["output"]),
            ModelApi::Anthropic => count_string_bytes(&event["delta"]) + count_string_bytes(&event["content"]),
            ModelApi::Gemini => sum_elements("candidates", &["content"]),
        }
    }
}

fn count_string_bytes(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len(),
        Value::Array(elements) => elements.iter().map(count_string_bytes).sum(),
        Value::Object(members) => members
            .iter()
            .filter(|(name, _)| !METADATA_NAMES.contains(&name.as_str()))
            .map(|(_, member)| count_string_bytes(member))
            .sum(),
        _ => 0,
    }
}
