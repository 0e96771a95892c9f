//! Applies a model's `options` to a request body.

use serde_json::{Map, Value, json};
use warren_host_config::{ModelApi, ModelConfig};

use super::{filter::to_camel_case, raw_json::RawObject};
use crate::error::Result;

/// The names of the output token limit, other than Gemini's.
const TOKEN_LIMIT_NAMES: [&str; 3] = ["max_tokens", "max_completion_tokens", "max_output_tokens"];

/// Objects that hold unrelated settings, such as the guest's output schema beside the operator's token limit.
const MERGED_OBJECT_NAMES: [&str; 5] = ["generationConfig", "metadata", "output_config", "reasoning", "text"];

/// Returns the options of `model` as fields of a request to `api`.
pub fn get_overrides(model: &ModelConfig, api: ModelApi) -> Map<String, Value> {
    let mut overrides = model.options.clone();
    // The guest's library decides which response format it can parse.
    overrides.remove("stream");
    if api != model.api || api == ModelApi::OpenaiResponses {
        translate_options(&mut overrides, api);
    }
    if api == ModelApi::Gemini { convert_names_to_camel_case(overrides) } else { overrides }
}

/// Renames the options that bound a call's cost, so that a guest cannot avoid them by choosing another endpoint.
fn translate_options(options: &mut Map<String, Value>, api: ModelApi) {
    let gemini_limit = options.get("generationConfig").and_then(|config| config.get("maxOutputTokens")).cloned();
    if let Some(limit) = TOKEN_LIMIT_NAMES.iter().filter_map(|name| options.remove(*name)).last().or(gemini_limit) {
        match api {
            ModelApi::OpenaiChat => drop(options.insert("max_completion_tokens".into(), limit)),
            ModelApi::OpenaiResponses => drop(options.insert("max_output_tokens".into(), limit)),
            ModelApi::Anthropic => drop(options.insert("max_tokens".into(), limit)),
            ModelApi::Gemini => insert_nested(options, "generationConfig", "maxOutputTokens", limit),
        }
    }
    if api == ModelApi::OpenaiResponses
        && let Some(effort) = options.remove("reasoning_effort")
    {
        insert_nested(options, "reasoning", "effort", effort);
    }
    if api == ModelApi::OpenaiChat
        && let Some(effort) = options.remove("reasoning").and_then(|reasoning| reasoning.get("effort").cloned())
    {
        options.insert("reasoning_effort".into(), effort);
    }
}

fn insert_nested(options: &mut Map<String, Value>, object_name: &str, name: &str, value: Value) {
    if let Value::Object(members) = options.entry(object_name).or_insert(json!({})) {
        members.insert(name.into(), value);
    }
}

/// Converts the top-level names and those in `generationConfig`, as the filter does for the guest's.
fn convert_names_to_camel_case(options: Map<String, Value>) -> Map<String, Value> {
    let convert_member = |(name, value): (String, Value)| match (to_camel_case(&name), value) {
        (name, Value::Object(members)) if name == "generationConfig" => {
            (name, convert_names_to_camel_case(members).into())
        }
        member => member,
    };
    options.into_iter().map(convert_member).collect()
}

pub fn apply_overrides(body: &mut RawObject, overrides: &Map<String, Value>) -> Result<()> {
    if TOKEN_LIMIT_NAMES.iter().any(|name| overrides.contains_key(*name)) {
        TOKEN_LIMIT_NAMES.iter().for_each(|name| body.remove(name));
    }
    for (name, value) in overrides {
        let merged_value = match (body.get(name), value) {
            (Some(guest_value), Value::Object(members))
                if guest_value.starts_with('{') && MERGED_OBJECT_NAMES.contains(&name.as_str()) =>
            {
                let mut object = RawObject::parse(guest_value)?;
                members.iter().for_each(|(name, value)| object.insert(name, value.to_string()));
                object.encode()
            }
            _ => value.to_string(),
        };
        body.insert(name, merged_value);
    }
    Ok(())
}
