//! The console's static files. They contain no data, so they need no authentication; the page asks for the admin token.

use std::{borrow::Cow, sync::Arc};

use axum::{Extension, Router, routing::get};
use bytes::Bytes;
use http::{HeaderName, HeaderValue, StatusCode, header};
use rust_embed::Embed;
use tower_http::set_header::SetResponseHeaderLayer;
use warren_host_a2a::ErrorKind;

use crate::{
    request::Request,
    response,
    router::{HandlerError, HandlerResult},
};

#[derive(Embed)]
#[folder = "console"]
struct ConsoleFiles;

/// Mitigates XSS: the page holds the admin token and displays plugin output. With no Trusted Types policy allowed, the
/// browser refuses to parse any string as markup or script.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

pub(crate) fn create_routes() -> Router {
    let set_header =
        |name: HeaderName, value| SetResponseHeaderLayer::overriding(name, HeaderValue::from_static(value));
    let reject_method =
        async || HandlerError::from(ErrorKind::MethodNotFound.with_message("the console supports only GET"));
    Router::new()
        .route("/console", get(serve_file))
        .route("/console/{*path}", get(serve_file))
        .method_not_allowed_fallback(reject_method)
        .route_layer(set_header(header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY))
        .route_layer(set_header(header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
        .route_layer(set_header(header::REFERRER_POLICY, "no-referrer"))
        // A browser must never mix the modules of two releases.
        .route_layer(set_header(header::CACHE_CONTROL, "no-cache"))
}

async fn serve_file(Extension(request): Extension<Arc<Request>>) -> HandlerResult {
    let path = match request.path().strip_prefix("/console/") {
        None => "index.html",
        // The page's links are relative, so that it also works under a proxy's path prefix.
        Some("") => {
            let mut response = response::from_status(StatusCode::PERMANENT_REDIRECT);
            response.headers_mut().insert(header::LOCATION, HeaderValue::from_static("../console"));
            return Ok(response);
        }
        Some(path) => path,
    };
    let file = ConsoleFiles::get(path).ok_or(ErrorKind::NotFound)?;
    let media_type = file.metadata.mimetype();
    let charset = if media_type.starts_with("text/") { "; charset=utf-8" } else { "" };
    let content_type = HeaderValue::try_from(format!("{media_type}{charset}")).map_err(|_| ErrorKind::Internal)?;
    let contents = match file.data {
        Cow::Borrowed(contents) => Bytes::from_static(contents),
        Cow::Owned(contents) => contents.into(),
    };
    let mut response = response::from_bytes(StatusCode::OK, "application/octet-stream", contents);
    response.headers_mut().insert(header::CONTENT_TYPE, content_type);
    Ok(response)
}
