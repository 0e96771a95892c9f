//! OpenAI's Responses API.

use crate::gateway::filter::{
    Rule::{Boolean, Content, False, InlineData, ItemId, Object, OneOf, OwnedId, Reference, Text},
    Schema,
};

pub static REQUEST: Schema = Schema {
    verbatim: "context_management include max_output_tokens max_tool_calls metadata parallel_tool_calls \
        prompt_cache_key prompt_cache_retention reasoning safety_identifier store stream_options \
        temperature text tool_choice top_logprobs top_p truncation user",
    checked: &[
        ("background", False),
        ("conversation", Reference),
        ("input", Content(&ITEM)),
        ("instructions", Text),
        ("previous_response_id", OwnedId),
        ("prompt", Reference),
        ("prompt_cache_options", Object(&CACHE_OPTIONS)),
        ("service_tier", OneOf("auto default flex")),
        ("stream", Boolean),
        ("tools", Object(&TOOL)),
    ],
    removes_unlisted: false,
};

static CACHE_OPTIONS: Schema =
    Schema { verbatim: "mode ttl", checked: &[("comparison_response_id", OwnedId)], removes_unlisted: false };

/// Only tools that the guest runs itself.
static TOOL: Schema = Schema {
    verbatim: "allowed_callers defer_loading description display_height display_width execution format name \
        output_schema parameters strict",
    checked: &[
        ("environment", Content(&ENVIRONMENT)),
        ("tools", Object(&TOOL)),
        (
            "type",
            OneOf(
                "function custom namespace tool_search apply_patch computer computer_use_preview local_shell \
                 shell",
            ),
        ),
    ],
    removes_unlisted: false,
};

static ENVIRONMENT: Schema = Schema { verbatim: "", checked: &[("type", OneOf("local"))], removes_unlisted: false };

static ITEM: Schema = Schema {
    verbatim: "acknowledged_safety_checks action actions arguments call_id caller encrypted_content execution \
        input max_output_length name namespace operation pending_safety_checks phase role status summary",
    checked: &[
        ("content", Content(&PART)),
        ("environment", Object(&ENVIRONMENT)),
        ("id", ItemId),
        ("output", Content(&PART)),
        ("tools", Object(&TOOL)),
        (
            "type",
            OneOf(
                "message reasoning item_reference compaction compaction_trigger additional_tools \
                 function_call* custom_tool_call* tool_search_* apply_patch_call* computer_call* \
                 local_shell_call* shell_call*",
            ),
        ),
    ],
    removes_unlisted: true,
};

static PART: Schema = Schema {
    verbatim: "annotations detail filename logprobs outcome prompt_cache_breakpoint refusal stderr stdout",
    checked: &[
        ("audio_url", InlineData),
        ("file_data", InlineData),
        ("file_id", Reference),
        ("file_url", Reference),
        ("format", Text),
        ("image_url", InlineData),
        ("text", Text),
        (
            "type",
            OneOf(
                "input_text output_text text reasoning_text refusal input_image input_file input_audio \
                 computer_screenshot",
            ),
        ),
    ],
    removes_unlisted: true,
};
