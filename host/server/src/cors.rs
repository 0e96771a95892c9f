//! CORS for the origins in `server.cors_origins`.
//!
//! tower-http's `CorsLayer` does not fit: it responds to every `OPTIONS` request with 200, cannot reject a preflight
//! with an error message, and lowercases the header names that it lists.

use http::{HeaderValue, Method, StatusCode, header};
use warren_host_a2a::ErrorKind;

use crate::{
    request::Request,
    response::{self, Response},
};

/// The maximum that Chromium honours.
const PREFLIGHT_MAX_AGE_SECONDS: u32 = 7200;

const EXPOSED_HEADERS: &str = "A2A-Extensions, X-A2A-Extensions, ETag, Retry-After, WWW-Authenticate, Mcp-Session-Id";

/// Returns the request's `Origin` if it is allowed. The admin API, metrics and console are never cross-origin.
fn get_allowed_origin(request: &Request) -> Option<&HeaderValue> {
    let origin = request.head.headers.get(header::ORIGIN)?;
    let is_listed = request.catalog.config.server.cors_origins.iter().any(|listed| listed == "*" || origin == listed);
    let is_operator_path = matches!(request.get_first_segment(), "admin" | "metrics" | "console");
    (is_listed && !is_operator_path).then_some(origin)
}

pub(crate) fn handle_preflight(request: &Request) -> Option<Response> {
    let request_headers = &request.head.headers;
    if request.head.method != Method::OPTIONS || !request_headers.contains_key(header::ACCESS_CONTROL_REQUEST_METHOD) {
        return None;
    }
    if get_allowed_origin(request).is_none() {
        let message = "cross-origin requests are allowed only to agents, and only from origins in server.cors_origins";
        return Some(response::from_error(&ErrorKind::Forbidden.with_message(message)));
    }
    let mut response = response::from_status(StatusCode::NO_CONTENT);
    add_headers(request, &mut response);
    let headers = response.headers_mut();
    headers.insert(header::ACCESS_CONTROL_ALLOW_METHODS, HeaderValue::from_static("GET, POST, DELETE"));
    headers.insert(header::ACCESS_CONTROL_MAX_AGE, PREFLIGHT_MAX_AGE_SECONDS.into());
    if let Some(names) = request_headers.get(header::ACCESS_CONTROL_REQUEST_HEADERS) {
        headers.insert(header::ACCESS_CONTROL_ALLOW_HEADERS, names.clone());
    }
    Some(response)
}

pub(crate) fn add_headers(request: &Request, response: &mut Response) {
    if request.catalog.config.server.cors_origins.is_empty() {
        return;
    }
    let headers = response.headers_mut();
    headers.append(header::VARY, HeaderValue::from_static("Origin"));
    if let Some(origin) = get_allowed_origin(request) {
        headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone());
        headers.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static(EXPOSED_HEADERS));
    }
}
