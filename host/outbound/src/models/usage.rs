//! Parses the token counts that each API reports.

use serde_json::Value;
use warren_host_config::ModelApi;

/// Used to estimate token counts when the model reports none.
pub const BYTES_PER_TOKEN: usize = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TokenUsage {
    /// Includes cached tokens.
    pub input_tokens: u64,
    /// Includes reasoning tokens.
    pub output_tokens: u64,
}

impl TokenUsage {
    pub fn total(self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }

    /// Applies the counts in `event`, which is a whole response body or the data of one server-sent event. Counts are
    /// cumulative in every API, and an event may omit some, so each keeps its maximum.
    pub fn update_from_event(&mut self, api: ModelApi, event: &Value) {
        let (pointers, input_fields, output_fields, total_field): (&[_], &[_], &[_], _) = match api {
            ModelApi::OpenaiChat => {
                (&["/usage", "/x_groq/usage"], &["prompt_tokens"], &["completion_tokens"], "total_tokens")
            }
            ModelApi::OpenaiResponses => {
                (&["/usage", "/response/usage"], &["input_tokens"], &["output_tokens"], "total_tokens")
            }
            ModelApi::Anthropic => (
                &["/usage", "/message/usage"],
                &["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"],
                &["output_tokens"],
                "total_tokens",
            ),
            ModelApi::Gemini => (
                &["/usageMetadata"],
                &["promptTokenCount", "toolUsePromptTokenCount"],
                &["candidatesTokenCount", "thoughtsTokenCount"],
                "totalTokenCount",
            ),
        };
        let Some(usage) = pointers.iter().find_map(|pointer| event.pointer(pointer).filter(|usage| usage.is_object()))
        else {
            return;
        };
        let sum_fields =
            |fields: &[&str]| fields.iter().filter_map(|field| usage[field].as_u64()).fold(0, u64::saturating_add);
        self.input_tokens = self.input_tokens.max(sum_fields(input_fields));
        // Some servers count reasoning tokens only in the total.
        let non_input_tokens = sum_fields(&[total_field]).saturating_sub(self.input_tokens);
        self.output_tokens = self.output_tokens.max(sum_fields(output_fields)).max(non_input_tokens);
    }
}
