//! OpenAI's Chat Completions and Embeddings APIs, with the common extensions of compatible servers.

use crate::gateway::filter::{
    Rule::{Boolean, Content, InlineData, Media, Object, OneOf, Reference, Scalars, Text},
    Schema,
};

pub static REQUEST: Schema = Schema {
    verbatim: "cache_control enable_thinking frequency_penalty function_call functions include_reasoning \
        logit_bias logprobs max_completion_tokens max_tokens metadata min_p modalities n \
        parallel_tool_calls prediction presence_penalty prompt_cache_key prompt_cache_retention \
        random_seed reasoning reasoning_effort reasoning_format repetition_penalty response_format \
        safe_prompt safety_identifier seed stop store temperature thinking tool_choice top_k top_logprobs \
        top_p usage user verbosity",
    checked: &[
        ("audio", Object(&AUDIO_OUTPUT)),
        ("messages", Object(&MESSAGE)),
        ("prompt_cache_options", Object(&CACHE_OPTIONS)),
        ("service_tier", OneOf("auto default flex")),
        ("stream", Boolean),
        ("stream_options", Object(&STREAM_OPTIONS)),
        ("tools", Object(&TOOL)),
    ],
    removes_unlisted: false,
};

pub static EMBEDDINGS_REQUEST: Schema = Schema {
    verbatim: "dimensions encoding_format input_type output_dimension truncate user",
    checked: &[("input", Scalars)],
    removes_unlisted: false,
};

static AUDIO_OUTPUT: Schema = Schema { verbatim: "format", checked: &[("voice", Text)], removes_unlisted: false };

static CACHE_OPTIONS: Schema = Schema { verbatim: "mode ttl", checked: &[], removes_unlisted: false };

static STREAM_OPTIONS: Schema =
    Schema { verbatim: "include_obfuscation", checked: &[("include_usage", Boolean)], removes_unlisted: false };

static TOOL: Schema = Schema {
    verbatim: "cache_control custom function strict",
    checked: &[("type", OneOf("function custom"))],
    removes_unlisted: false,
};

static MESSAGE: Schema = Schema {
    verbatim: "cache_control function_call name prefix reasoning reasoning_content reasoning_details refusal role \
        tool_call_id",
    checked: &[
        ("audio", Reference),
        ("content", Content(&PART)),
        ("extra_content", Object(&EXTRA_CONTENT)),
        ("tool_calls", Object(&TOOL_CALL)),
    ],
    removes_unlisted: true,
};

static TOOL_CALL: Schema = Schema {
    verbatim: "custom function id index type",
    checked: &[("extra_content", Object(&EXTRA_CONTENT))],
    removes_unlisted: true,
};

static EXTRA_CONTENT: Schema =
    Schema { verbatim: "", checked: &[("google", Object(&GOOGLE_CONTENT))], removes_unlisted: true };

static GOOGLE_CONTENT: Schema = Schema { verbatim: "thought thought_signature", checked: &[], removes_unlisted: true };

static PART: Schema = Schema {
    verbatim: "cache_control closed prompt_cache_breakpoint refusal signature",
    checked: &[
        ("audio_url", Media(&MEDIA)),
        ("file", Object(&MEDIA)),
        ("image_url", Media(&MEDIA)),
        ("input_audio", Media(&MEDIA)),
        ("text", Text),
        ("thinking", Content(&PART)),
        ("type", OneOf("text refusal thinking image_url input_audio audio_url video_url file")),
        ("video_url", Media(&MEDIA)),
    ],
    removes_unlisted: true,
};

static MEDIA: Schema = Schema {
    verbatim: "detail filename format",
    checked: &[("data", InlineData), ("file_data", InlineData), ("file_id", Reference), ("url", InlineData)],
    removes_unlisted: false,
};
