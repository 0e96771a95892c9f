//! Anthropic's Messages API.

use crate::gateway::filter::{
    Rule::{Boolean, Content, FileContent, Object, OneOf, Reference},
    Schema,
};

pub static REQUEST: Schema = Schema {
    verbatim: "cache_control max_tokens metadata output_config output_format stop_sequences temperature thinking \
        tool_choice top_k top_p",
    checked: &[
        ("container", Reference),
        ("context_management", Object(&CONTEXT_MANAGEMENT)),
        ("messages", Object(&MESSAGE)),
        ("service_tier", OneOf("auto standard_only")),
        ("stream", Boolean),
        ("system", Content(&BLOCK)),
        ("thread", Reference),
        ("tools", Object(&TOOL)),
    ],
    removes_unlisted: false,
};

static CONTEXT_MANAGEMENT: Schema =
    Schema { verbatim: "", checked: &[("edits", Object(&CONTEXT_EDIT))], removes_unlisted: false };

/// Excludes compaction, an additional inference step with its own token counts.
static CONTEXT_EDIT: Schema = Schema {
    verbatim: "clear_at_least clear_tool_inputs exclude_tools keep trigger",
    checked: &[("type", OneOf("clear_*"))],
    removes_unlisted: false,
};

/// Only tools that the guest runs itself.
static TOOL: Schema = Schema {
    verbatim: "allowed_callers cache_control defer_loading description display_height_px display_number \
        display_width_px eager_input_streaming enable_zoom input_examples input_schema max_characters name \
        strict",
    checked: &[("type", OneOf("custom bash_2* computer_2* memory_2* text_editor_2*"))],
    removes_unlisted: false,
};

static MESSAGE: Schema =
    Schema { verbatim: "clear_at role", checked: &[("content", Content(&BLOCK))], removes_unlisted: true };

static BLOCK: Schema = Schema {
    verbatim: "cache_control caller citations context data id input is_error name signature status text thinking \
        title tool_name tool_use_id transformations",
    checked: &[
        ("content", Content(&BLOCK)),
        ("source", Content(&SOURCE)),
        (
            "type",
            OneOf(
                "text image document search_result thinking redacted_thinking tool_use tool_result \
                 tool_reference",
            ),
        ),
    ],
    removes_unlisted: true,
};

static SOURCE: Schema = Schema {
    verbatim: "media_type",
    checked: &[
        ("content", Content(&BLOCK)),
        ("data", FileContent),
        ("file_id", Reference),
        ("type", OneOf("base64 text content")),
        ("url", Reference),
    ],
    removes_unlisted: false,
};
