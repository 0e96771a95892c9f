//! OAuth protected resource metadata (RFC 9728), by which an MCP client discovers a tenant's OIDC issuer.

use std::{collections::BTreeSet, sync::Arc};

use axum::{Extension, Router, routing::get};
use http::{HeaderValue, header};
use serde_json::json;
use warren_host_a2a::{Error, ErrorKind};

use crate::{
    base::Base,
    cards::PublicAddress,
    request::Request,
    response::{self, Response},
    router::HandlerResult,
};

/// The resource's own path follows this one (RFC 9728, section 3.1).
const METADATA_PATH: &str = "/.well-known/oauth-protected-resource";

pub(crate) fn create_metadata_routes() -> Router {
    Router::new()
        .route(METADATA_PATH, get(get_metadata))
        .route(&format!("{METADATA_PATH}/{{*resource}}"), get(get_metadata))
}

async fn get_metadata(Extension(request): Extension<Arc<Request>>) -> HandlerResult {
    let resource_path = request.path().strip_prefix(METADATA_PATH).unwrap_or_default();
    let (base, route) = Base::from_path(resource_path);
    let tenant = base.find_tenant(&request.catalog)?;
    let oidc = tenant.config.oidc.as_ref().filter(|_| matches!(route, "" | "/mcp"));
    let oidc = oidc.ok_or_else(|| ErrorKind::NotFound.with_message("this path is not an endpoint with `oidc`"))?;
    let agents: Vec<_> = base.find_agent(tenant)?.map_or_else(|| tenant.agents.values().collect(), |agent| vec![agent]);
    let scopes: BTreeSet<_> =
        agents.iter().flat_map(|agent| &agent.card.skills).flat_map(|skill| &skill.scopes).collect();
    let mut metadata = json!({
        "resource": format!("{}{resource_path}", PublicAddress::from_request(&request)?.url),
        "authorization_servers": [oidc.issuer],
        "bearer_methods_supported": ["header"],
    });
    // Section 3.2 omits a parameter that has no values.
    if !scopes.is_empty() {
        metadata["scopes_supported"] = json!(scopes);
    }
    Ok(response::encode_json(&metadata))
}

/// Encodes an authentication `error`. The challenge of a tenant with `oidc` names its metadata (section 5.1).
pub(super) fn encode_authentication_error(request: &Request, base: Base<'_>, error: &Error) -> Response {
    let mut response = response::from_error(error);
    if error.kind == ErrorKind::Unauthenticated
        && base.find_tenant(&request.catalog).is_ok_and(|tenant| tenant.config.oidc.is_some())
        && let Ok(address) = PublicAddress::from_request(request)
    {
        let metadata_url = format!("{}{METADATA_PATH}{}", address.url, request.path()).replace(['"', '\\'], "");
        let token_error = if request.get_credential().is_some() { ", error=\"invalid_token\"" } else { "" };
        let challenge = format!("Bearer realm=\"warren\", resource_metadata=\"{metadata_url}\"{token_error}");
        response.headers_mut().extend(HeaderValue::try_from(challenge).map(|value| (header::WWW_AUTHENTICATE, value)));
    }
    response
}
