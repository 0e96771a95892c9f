//! Sends a chat request, and again with a fallback whenever the provider's rejection indicates one.

use std::sync::LazyLock;

use http::Response;
use quick_cache::sync::Cache;
use serde_json::json;
use warren_host_config::{ModelApi, ModelConfig};

use super::{
    codecs::encode_request,
    fallback::{Fallback, RejectedRequest},
    options::parse_plugin_options,
    request::ChatRequest,
    transport::post_with_retries,
};
use crate::{
    egress::{body::ResponseBody, client::EgressClient},
    error::{Code, Error, Result},
};

/// By the model's URL, name and options. This avoids a rejected request before every call.
static PERMANENT_FALLBACKS: LazyLock<Cache<String, Vec<Fallback>>> = LazyLock::new(|| Cache::new(1024));

/// Returns once the response headers have arrived. No fallback is applied twice, which bounds the attempts.
pub(super) async fn send_chat_request(
    egress: &EgressClient,
    model: &ModelConfig,
    request: &ChatRequest,
) -> Result<Response<ResponseBody>> {
    let url = model.get_chat_url(model.options.get("stream").is_none_or(|is_streaming| is_streaming != false));
    let cache_key = json!([url.as_str(), model.model, model.options]).to_string();
    let plugin_options = parse_plugin_options(request.options.as_ref())?;
    let mut fallbacks = PERMANENT_FALLBACKS.get(&cache_key).unwrap_or_default();
    let cached_count = fallbacks.len();
    loop {
        let body = encode_request(model, request, &plugin_options, &fallbacks)?;
        let error = match post_with_retries(egress, model, &url, body, model.retries).await {
            Ok(response) => {
                fallbacks.retain(|fallback| fallback.is_permanent());
                if fallbacks.len() > cached_count {
                    PERMANENT_FALLBACKS.insert(cache_key, fallbacks);
                }
                return Ok(response);
            }
            Err(error) if error.code == Code::Invalid => error,
            Err(error) => return Err(error),
        };
        let rejected_request = RejectedRequest {
            plugin_options: &plugin_options,
            has_reasoning_state: !request.reasoning_states.is_empty(),
            has_output_schema: request.output_schema.is_some(),
            applied_fallbacks: &fallbacks,
        };
        let Some(fallback) = Fallback::select_next(&error.message, &rejected_request) else {
            return Err(add_api_hint(model, error));
        };
        tracing::debug!(model = model.model, ?fallback, "the provider rejected a chat request; sending it again");
        fallbacks.push(fallback);
    }
}

fn add_api_hint(model: &ModelConfig, error: Error) -> Error {
    if model.api == ModelApi::OpenaiChat && error.message.contains("/v1/responses") {
        return error
            .code
            .with_message(format_args!("{error} (set `api = \"openai-responses\"` in the model's table)"));
    }
    error
}
