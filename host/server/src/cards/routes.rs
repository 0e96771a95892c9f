//! The routes of public cards and of the JWKS, with HTTP caching.

use std::{
    sync::Arc,
    time::{Duration, UNIX_EPOCH},
};

use axum::{Extension, Router, extract::State, routing::get};
use http::{HeaderValue, Method, StatusCode, header};
use warren_host_a2a::ErrorKind;

use super::{
    cache::SerializedDocument,
    public_address::{FORWARDING_HEADERS, PublicAddress},
    service::CardService,
    signing::JWKS_FILE,
};
use crate::{
    auth,
    base::Base,
    request::Request,
    response::{self, Response},
    router::{HandlerError, HandlerResult},
};

/// Short, because a deployment changes a card immediately. Revalidation with the ETag is cheap.
const CACHE_CONTROL: &str = "public, max-age=60";

const BASE_PATHS: [&str; 3] = ["/agents/{agent}", "/tenants/{tenant}", "/tenants/{tenant}/agents/{agent}"];

pub(crate) fn create_routes(cards: Arc<CardService>) -> Router {
    let base_routes = Router::new()
        .route("/.well-known/agent-card.json", get(get_card))
        .route("/.well-known/agent.json", get(get_card))
        .route("/.well-known/agent-card", get(get_card))
        .route(&format!("/.well-known/{JWKS_FILE}"), get(get_jwks))
        .route("/.well-known/{*file}", get(reject_unknown_path))
        .method_not_allowed_fallback(async |method: Method| response::reject_method(&method, "GET, HEAD"))
        // A POST to a base is JSON-RPC, which does not reach this router.
        .route("/", get(get_card).fallback(async |method: Method| response::reject_method(&method, "GET, HEAD, POST")));
    let routes =
        BASE_PATHS.into_iter().fold(base_routes.clone(), |routes, path| routes.nest(path, base_routes.clone()));
    routes.fallback(reject_unknown_path).with_state(cards)
}

async fn get_card(State(cards): State<Arc<CardService>>, Extension(request): Extension<Arc<Request>>) -> HandlerResult {
    let (base, _) = Base::from_path(request.path());
    auth::check_reachable(&request, base.find_tenant(&request.catalog)?)?;
    let address = PublicAddress::from_request(&request)?;
    let mut response = create_cacheable_response(&request, cards.get_public_card(&request, base, &address)?);
    response.headers_mut().insert(header::VARY, HeaderValue::from_static("A2A-Version, User-Agent"));
    if address.depends_on_forwarding {
        response.headers_mut().append(header::VARY, HeaderValue::from_static(FORWARDING_HEADERS));
    }
    Ok(response)
}

async fn get_jwks(State(cards): State<Arc<CardService>>, Extension(request): Extension<Arc<Request>>) -> HandlerResult {
    Ok(create_cacheable_response(&request, cards.build_jwks(&request)?))
}

async fn reject_unknown_path() -> HandlerError {
    ErrorKind::NotFound.with_message("the card is at .well-known/agent-card.json").into()
}

fn create_cacheable_response(request: &Request, SerializedDocument { body, etag }: SerializedDocument) -> Response {
    let mut response = if has_matching_etag(request, &etag) {
        response::from_status(StatusCode::NOT_MODIFIED)
    } else {
        response::from_bytes(StatusCode::OK, response::JSON_MEDIA_TYPE, body)
    };
    let modified_at = UNIX_EPOCH + Duration::from_millis(request.catalog.built_at.as_millis().unsigned_abs());
    let headers = [
        (header::CACHE_CONTROL, CACHE_CONTROL.to_owned()),
        (header::ETAG, format!("W/\"{etag}\"")),
        (header::LAST_MODIFIED, httpdate::fmt_http_date(modified_at)),
    ];
    response.headers_mut().extend(headers.into_iter().filter_map(|(name, value)| Some((name, value.try_into().ok()?))));
    response
}

/// Evaluates `If-None-Match` with weak comparison (RFC 9110, section 13.1.2).
fn has_matching_etag(request: &Request, etag: &str) -> bool {
    let values =
        request.head.headers.get_all(header::IF_NONE_MATCH).into_iter().filter_map(|value| value.to_str().ok());
    let mut tags = values.flat_map(|value| value.split(',')).map(|tag| tag.trim().trim_start_matches("W/"));
    tags.any(|tag| tag == "*" || tag.trim_matches('"') == etag)
}
