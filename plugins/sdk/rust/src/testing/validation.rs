//! The real host's validation and normalization of a guest's calls, for `TestHost`.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use crate::error::HostError;
use crate::types::content::{Artifact, Content, Part, Reply};
use crate::types::http;
use crate::types::models::ChatRequest;

type Result<T> = std::result::Result<T, HostError>;

const MAX_KEY_BYTES: usize = 512;
const MAX_VALUE_BYTES: usize = 4 << 20;
const MAX_METHOD_BYTES: usize = 32;
const MAX_URL_BYTES: usize = 16 << 10;
const MAX_HEADER_BYTES: usize = 32 << 10;
/// What HTTP/2 adds to the size of each header.
const HEADER_OVERHEAD_BYTES: usize = 32;
/// The host sets these itself.
const REMOVED_HEADERS: [&str; 10] = [
    "connection",
    "content-length",
    "host",
    "http2-settings",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "transfer-encoding",
    "upgrade",
];
const ALLOWED_CHAT_OPTIONS: [&str; 15] = [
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

fn build_invalid_error(message: impl Into<String>) -> HostError {
    HostError::new("invalid", message)
}

/// `name` identifies `json` in the error. The values stay text, so numbers keep their precision.
pub fn parse_json_object<'a>(name: &str, json: &'a str) -> Result<BTreeMap<String, &'a RawValue>> {
    serde_json::from_str(json).map_err(|error| build_invalid_error(format!("{name} must be a JSON object: {error}")))
}

fn check_metadata(metadata: &Option<String>) -> Result<()> {
    metadata.as_deref().map_or(Ok(()), |json| parse_json_object("metadata", json).map(drop))
}

pub fn clear_if_empty(text: &mut Option<String>) {
    text.take_if(|text| text.is_empty());
}

fn normalize_parts(parts: &mut [Part]) -> Result<()> {
    if parts.is_empty() {
        return Err(build_invalid_error("a message or artifact needs at least one part"));
    }
    for part in parts {
        if let Content::Data(json) = &part.content
            && let Err(error) = serde_json::from_str::<&RawValue>(json)
        {
            return Err(build_invalid_error(format!("a data part must be JSON: {error}")));
        }
        check_metadata(&part.metadata)?;
        clear_if_empty(&mut part.media_type);
        clear_if_empty(&mut part.filename);
    }
    Ok(())
}

pub fn normalize_reply(reply: &mut Reply) -> Result<()> {
    normalize_parts(&mut reply.parts)?;
    check_metadata(&reply.metadata)
}

pub fn normalize_artifact(artifact: &mut Artifact) -> Result<()> {
    clear_if_empty(&mut artifact.name);
    clear_if_empty(&mut artifact.description);
    normalize_parts(&mut artifact.parts)?;
    check_metadata(&artifact.metadata)
}

fn check_size(name: &str, size: usize, limit: usize) -> Result<()> {
    if size > limit {
        return Err(HostError::new("limit", format!("the size of the {name} is {size} bytes; the limit is {limit}")));
    }
    Ok(())
}

pub fn check_state_entry(key: &str, value: Option<&[u8]>) -> Result<()> {
    check_size("state key", key.len(), MAX_KEY_BYTES)?;
    check_size("state value", value.map_or(0, <[u8]>::len), MAX_VALUE_BYTES)
}

pub fn lowercase_header_names(headers: &mut [(String, String)]) {
    headers.iter_mut().for_each(|(name, _)| name.make_ascii_lowercase());
}

pub fn normalize_http_request(request: &mut http::Request) -> Result<()> {
    let http::Request { method, url, headers, .. } = request;
    let header_bytes = headers.iter().map(|(name, value)| name.len() + value.len() + HEADER_OVERHEAD_BYTES).sum();
    check_size("method", method.len(), MAX_METHOD_BYTES)?;
    check_size("URL", url.len(), MAX_URL_BYTES)?;
    check_size("headers", header_bytes, MAX_HEADER_BYTES)?;
    if !is_http_url(url) {
        let message = format!("the URL {url:?} must be http or https, with a host and no credentials");
        return Err(build_invalid_error(message));
    }
    url.truncate(url.find('#').unwrap_or(url.len()));
    *method = method.trim().to_ascii_uppercase();
    if !is_http_token(method) {
        return Err(build_invalid_error(format!("{method:?} is not an HTTP method")));
    }
    lowercase_header_names(headers);
    headers.retain(|(name, _)| !REMOVED_HEADERS.contains(&name.as_str()));
    for (name, value) in headers {
        if !is_http_token(name) || value.bytes().any(|byte| byte.is_ascii_control() && byte != b'\t') {
            return Err(build_invalid_error(format!("the header {name:?} has characters that HTTP does not allow")));
        }
    }
    Ok(())
}

fn is_http_url(url: &str) -> bool {
    let Some((scheme, remainder)) = url.trim().split_once("://") else { return false };
    let authority = remainder.split(['/', '?', '#']).next().unwrap_or_default();
    matches!(scheme.to_ascii_lowercase().as_str(), "http" | "https")
        && !authority.is_empty()
        && !authority.contains('@')
}

fn is_http_token(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte))
}

pub fn check_chat_request(request: &ChatRequest) -> Result<()> {
    if request.messages.is_empty() {
        return Err(build_invalid_error("a chat needs at least one message"));
    }
    let options = parse_json_object("options", request.options.as_deref().unwrap_or("{}"))?;
    if let Some(name) = options.keys().find(|name| !ALLOWED_CHAT_OPTIONS.contains(&name.as_str())) {
        let allowed = ALLOWED_CHAT_OPTIONS.join(", ");
        let message = format!("a plugin cannot set the option {name}; the allowed options are {allowed}");
        return Err(build_invalid_error(message));
    }
    Ok(())
}
