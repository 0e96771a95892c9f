//! Chooses how to change a request that a provider has rejected.
//!
//! Servers that share an API differ in the fields that they accept, and so do the models of one provider. Neither the
//! URL nor the model's name identifies those differences reliably, but the rejection names them.

use super::options::Options;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fallback {
    /// Mistral rejects `stream_options`, and reports usage without it.
    OmitStreamOptions,
    /// OpenAI's reasoning models require `max_completion_tokens` instead of `max_tokens`.
    RenameTokenLimit,
    /// OpenAI's models without reasoning reject a request for encrypted reasoning.
    OmitEncryptedReasoningRequest,
    /// Mistral's name for `seed` is `random_seed`.
    RenameSeed,
    /// Mistral rejects the tool call IDs of other providers.
    ShortenToolCallIds,
    /// DeepSeek accepts an empty `reasoning_content` if the original is not available.
    AddEmptyReasoningContent,
    /// Gemini accepts a documented placeholder if the original thought signature is not available.
    AddPlaceholderSignature,
    /// Omits the plugin's option of this name. Reasoning models reject most sampling options.
    OmitOption(&'static str),
    OmitReasoningState,
    /// Sends the output schema without strict mode, whose subset of JSON Schema differs between providers.
    RelaxSchema,
    /// Sends the output schema as an instruction.
    DescribeSchema,
}

const UNSUPPORTED: &[&str] = &[
    "unsupported",
    "not supported",
    "does not support",
    "not permitted",
    "extra_forbidden",
    "deprecated",
    "unknown parameter",
    "unknown name",
    "unrecognized",
    "may only be set",
];

const OPTIONAL_OPTIONS: [&str; 9] = [
    "temperature",
    "top_p",
    "top_k",
    "min_p",
    "frequency_penalty",
    "presence_penalty",
    "logit_bias",
    "seed",
    "parallel_tool_calls",
];

/// The parts of a rejected request that a fallback can change.
pub(super) struct RejectedRequest<'a> {
    pub plugin_options: &'a Options,
    pub has_reasoning_state: bool,
    pub has_output_schema: bool,
    pub applied_fallbacks: &'a [Fallback],
}

impl Fallback {
    /// Whether every request to the model needs this fallback, so that it can be applied from the start.
    pub fn is_permanent(self) -> bool {
        matches!(self, Self::OmitStreamOptions | Self::RenameTokenLimit | Self::OmitEncryptedReasoningRequest)
    }

    /// Returns the next fallback for a request that was rejected with `error_message`.
    pub fn select_next(error_message: &str, request: &RejectedRequest<'_>) -> Option<Self> {
        let message = error_message.to_lowercase();
        let mentions_any = |fragments: &[&str]| fragments.iter().any(|fragment| message.contains(fragment));
        let is_unsupported = |name: &str| message.contains(name) && mentions_any(UNSUPPORTED);
        let is_missing = |name: &str| message.contains(name) && mentions_any(&["missing", "must be passed back"]);
        let is_state_rejected = is_unsupported("reasoning")
            || (mentions_any(&["signature", "encrypted content", "encrypted_content"])
                && mentions_any(&["invalid", "not valid", "corrupted", "could not be"]));
        let is_format_rejected =
            mentions_any(&["response_format", "json_schema", "text.format", "output_config.format", "mime type"]);

        let provider_candidates = [
            (Self::OmitStreamOptions, message.contains("stream_options")),
            (Self::RenameTokenLimit, is_unsupported("max_completion_tokens")),
            (Self::OmitEncryptedReasoningRequest, message.contains("encrypted content is not supported")),
            (Self::RenameSeed, message.contains("\"seed\"") && message.contains("extra_forbidden")),
            (Self::ShortenToolCallIds, message.contains("tool call id") && message.contains("length of 9")),
            (Self::AddEmptyReasoningContent, is_missing("reasoning_content")),
            (Self::AddPlaceholderSignature, is_missing("thought_signature")),
        ];
        let option_candidates = OPTIONAL_OPTIONS
            .map(|name| (Self::OmitOption(name), request.plugin_options.contains_key(name) && is_unsupported(name)));
        let content_candidates = [
            (Self::OmitReasoningState, request.has_reasoning_state && is_state_rejected),
            (Self::RelaxSchema, request.has_output_schema && mentions_any(&["schema", "strict"])),
            (Self::DescribeSchema, request.has_output_schema && is_format_rejected),
        ];
        let candidates = provider_candidates.into_iter().chain(option_candidates).chain(content_candidates);
        for (fallback, _) in candidates.filter(|(_, is_indicated)| *is_indicated) {
            if !request.applied_fallbacks.contains(&fallback) {
                return Some(fallback);
            }
            // The server is echoing the guest's text. If this request later succeeded, the guest would have made the
            // fallback permanent for every tenant.
            if fallback.is_permanent() {
                return None;
            }
        }
        None
    }
}
