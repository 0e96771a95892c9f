//! Validates request options and translates them, from their Chat Completions names, for each API.

use serde_json::{Map, Value, json};
use warren_host_a2a::JsonObject;
use warren_host_config::{ModelApi, ModelConfig};

use crate::error::{Code, Result};

pub(super) type Options = Map<String, Value>;

/// The options that a plugin may set. Others could select a different model or incur charges for the operator.
const PLUGIN_OPTIONS: [&str; 15] = [
    "frequency_penalty",
    "logit_bias",
    "max_completion_tokens",
    "max_tokens",
    "min_p",
    "parallel_tool_calls",
    "presence_penalty",
    "reasoning_effort",
    "response_format",
    "seed",
    "stop",
    "temperature",
    "tool_choice",
    "top_k",
    "top_p",
];

/// The names of the output token limit.
const TOKEN_LIMIT_OPTIONS: [&str; 3] = ["max_tokens", "max_completion_tokens", "max_output_tokens"];

pub(super) fn parse_plugin_options(options: Option<&JsonObject>) -> Result<Options> {
    let mut options: Options = serde_json::from_str(options.map_or("{}", JsonObject::as_str))
        .map_err(|error| Code::Invalid.with_message(error))?;
    if let Some(name) = options.keys().find(|name| !PLUGIN_OPTIONS.contains(&name.as_str())) {
        return Err(Code::Invalid.with_message(format_args!(
            "{name:.100} is not an option that a plugin may set. Allowed options: {}; the operator can set any other \
             in the model's `options`",
            PLUGIN_OPTIONS.join(", ")
        )));
    }
    options.retain(|_, value| !value.is_null());
    // A server could echo a text in its rejection, which would select a permanent fallback that then removes the cause.
    if let Some(name) =
        TOKEN_LIMIT_OPTIONS.iter().find(|name| options.get(**name).is_some_and(|limit| !limit.is_number()))
    {
        return Err(Code::Invalid.with_message(format_args!("the option {name} must be a number")));
    }
    Ok(options)
}

/// Returns the request members of `model`'s API for both sets of options. The operator's override the plugin's.
pub(super) fn merge_options(model: &ModelConfig, plugin_options: Options) -> Options {
    let mut options = translate_options(model.api, plugin_options);
    merge_members(&mut options, translate_options(model.api, model.options.clone()));
    if model.api == ModelApi::Anthropic
        && let Some(Value::Object(tool_choice)) = options.get_mut("tool_choice")
        && *tool_choice.entry("type").or_insert("auto".into()) == "none"
    {
        tool_choice.remove("disable_parallel_tool_use");
    }
    options
}

/// An option that `api` has no equivalent for is omitted if it only tunes sampling. Any other is kept as it is.
pub(crate) fn translate_options(api: ModelApi, options: Options) -> Options {
    let mut translated = Options::new();
    for (name, value) in options {
        let members = match api {
            // DeepSeek and Ollama ignore `max_completion_tokens`, whereas a server that needs it rejects `max_tokens`.
            ModelApi::OpenaiChat if TOKEN_LIMIT_OPTIONS.contains(&name.as_str()) => json!({ "max_tokens": value }),
            ModelApi::OpenaiChat => json!({ name: value }),
            ModelApi::OpenaiResponses => translate_for_responses(&name, value),
            ModelApi::Anthropic => translate_for_anthropic(&name, value),
            ModelApi::Gemini => translate_for_gemini(&name, value),
        };
        if let Value::Object(members) = members {
            merge_members(&mut translated, members);
        }
    }
    translated
}

fn translate_for_responses(name: &str, value: Value) -> Value {
    match name {
        _ if TOKEN_LIMIT_OPTIONS.contains(&name) => json!({ "max_output_tokens": value }),
        "reasoning_effort" => json!({ "reasoning": { "effort": value } }),
        "verbosity" => json!({ "text": { "verbosity": value } }),
        "response_format" => match value.get("json_schema").filter(|format| format.is_object()) {
            Some(format) => {
                let mut format = format.clone();
                format["type"] = "json_schema".into();
                json!({ "text": { "format": format } })
            }
            None => json!({ "text": { "format": value } }),
        },
        "tool_choice" if let Some(function_name) = value.pointer("/function/name") => {
            json!({ "tool_choice": { "type": "function", "name": function_name } })
        }
        "frequency_penalty" | "presence_penalty" | "logit_bias" | "min_p" | "seed" | "top_k" | "stream_options" => {
            Value::Null
        }
        _ => json!({ name: value }),
    }
}

fn translate_for_anthropic(name: &str, value: Value) -> Value {
    match (name, value.as_str()) {
        _ if TOKEN_LIMIT_OPTIONS.contains(&name) => json!({ "max_tokens": value }),
        ("stop", _) => json!({ "stop_sequences": wrap_in_array(value) }),
        ("reasoning_effort", Some("none" | "minimal")) => json!({ "output_config": { "effort": "low" } }),
        ("reasoning_effort", _) => json!({ "output_config": { "effort": value } }),
        ("response_format", _) => value.pointer("/json_schema/schema").map_or(
            Value::Null,
            |schema| json!({ "output_config": { "format": { "type": "json_schema", "schema": schema } } }),
        ),
        ("tool_choice", Some("required")) => json!({ "tool_choice": { "type": "any" } }),
        ("tool_choice", Some(choice)) => json!({ "tool_choice": { "type": choice } }),
        ("tool_choice", None) if let Some(function_name) = value.pointer("/function/name") => {
            json!({ "tool_choice": { "type": "tool", "name": function_name } })
        }
        ("parallel_tool_calls", _) => json!({ "tool_choice": { "disable_parallel_tool_use": value == false } }),
        ("frequency_penalty" | "presence_penalty" | "logit_bias" | "min_p" | "seed" | "stream_options", _) => {
            Value::Null
        }
        _ => json!({ name: value }),
    }
}

fn translate_for_gemini(name: &str, value: Value) -> Value {
    let generation_config = match (name, value.as_str()) {
        _ if TOKEN_LIMIT_OPTIONS.contains(&name) => json!({ "maxOutputTokens": value }),
        ("temperature" | "seed", _) => json!({ name: value }),
        ("top_p", _) => json!({ "topP": value }),
        ("top_k", _) => json!({ "topK": value }),
        ("frequency_penalty", _) => json!({ "frequencyPenalty": value }),
        ("presence_penalty", _) => json!({ "presencePenalty": value }),
        ("stop", _) => json!({ "stopSequences": wrap_in_array(value) }),
        ("reasoning_effort", Some("none")) => json!({ "thinkingConfig": { "thinkingLevel": "MINIMAL" } }),
        ("reasoning_effort", level) => json!({ "thinkingConfig": { "thinkingLevel": level.map(str::to_uppercase) } }),
        ("response_format", _) if value["type"] == "text" => return Value::Null,
        ("response_format", _) => match value.pointer("/json_schema/schema") {
            Some(schema) => json!({ "responseMimeType": "application/json", "responseJsonSchema": schema }),
            None => json!({ "responseMimeType": "application/json" }),
        },
        ("tool_choice", choice) => {
            let config = match (choice, value.pointer("/function/name")) {
                (_, Some(function_name)) => json!({ "mode": "ANY", "allowedFunctionNames": [function_name] }),
                (Some("required"), _) => json!({ "mode": "ANY" }),
                (choice, _) => json!({ "mode": choice.unwrap_or("auto").to_uppercase() }),
            };
            return json!({ "toolConfig": { "functionCallingConfig": config } });
        }
        // Gemini accepts both spellings, so the plugin's member would otherwise remain beside the operator's.
        ("generationConfig" | "generation_config", _) if let Value::Object(members) = &value => {
            Value::Object(members.iter().map(|(name, value)| (convert_to_camel_case(name), value.clone())).collect())
        }
        // The URL selects streaming.
        ("logit_bias" | "min_p" | "parallel_tool_calls" | "stream" | "stream_options", _) => return Value::Null,
        _ => return json!({ name: value }),
    };
    json!({ "generationConfig": generation_config })
}

pub(crate) fn convert_to_camel_case(name: &str) -> String {
    let mut words = name.split('_').map(str::chars);
    let first_word = words.next().into_iter().flatten();
    first_word
        .chain(words.flat_map(|mut word| word.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(word)))
        .collect()
}

fn wrap_in_array(value: Value) -> Value {
    if value.is_array() { value } else { json!([value]) }
}

fn merge_members(target: &mut Options, overrides: Options) {
    for (name, value) in overrides {
        let merged_value = match (target.remove(&name), value) {
            // These are tagged unions, whose variants do not share members.
            (_, value) if value.get("type").is_some() && name != "tool_choice" => value,
            (Some(Value::Object(mut members)), Value::Object(member_overrides)) => {
                if member_overrides.contains_key("type") {
                    members.retain(|name, _| name == "disable_parallel_tool_use");
                }
                merge_members(&mut members, member_overrides);
                members.into()
            }
            (_, value) => value,
        };
        target.insert(name, merged_value);
    }
}
