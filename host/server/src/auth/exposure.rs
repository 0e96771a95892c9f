//! Anonymous access is opt-in: a tenant that has no credentials and is not `public` is served only to local clients.

use std::net::{IpAddr, SocketAddr};

use http::header;
use warren_host_a2a::{self as a2a, ErrorKind};
use warren_host_core::{Catalog, Tenant};

use crate::request::Request;

/// A reverse proxy on this machine can rewrite `Host` to a loopback name, but usually adds one of these.
const FORWARDING_HEADERS: [&str; 9] = [
    "forwarded",
    "via",
    "x-forwarded-for",
    "x-forwarded-host",
    "x-forwarded-port",
    "x-forwarded-prefix",
    "x-forwarded-proto",
    "x-forwarded-server",
    "x-real-ip",
];

fn is_exposed(tenant: &Tenant) -> bool {
    tenant.config.public || tenant.config.has_credentials()
}

fn format_fix_hint(tenant: &str) -> String {
    format!("give [tenants.{tenant}] in warren.toml `keys` or `oidc`, or set `public = true` there")
}

/// Fails if no tenant can be served on `address`, and otherwise warns about each tenant that cannot.
pub(crate) fn check_exposure(catalog: &Catalog, address: SocketAddr) -> anyhow::Result<()> {
    let Some(reason) = get_shared_host_reason(catalog, address) else { return Ok(()) };
    let unexposed_tenants = || catalog.tenants.values().filter(|tenant| !is_exposed(tenant));
    anyhow::ensure!(
        unexposed_tenants().count() < catalog.tenants.len(),
        "no tenant can be served on {address}: {reason}; {}",
        format_fix_hint(warren_host_config::DEFAULT_TENANT)
    );
    for tenant in unexposed_tenants().filter(|tenant| !tenant.agents.is_empty()) {
        tracing::warn!("tenant {} is not served: {reason}; {}", tenant.name, format_fix_hint(&tenant.name));
    }
    Ok(())
}

/// Returns why other machines may be able to reach this host. A proxy that adds no header cannot be detected from its
/// requests, so settings that imply remote clients count too.
fn get_shared_host_reason(catalog: &Catalog, address: SocketAddr) -> Option<&'static str> {
    let config = &catalog.config;
    if !address.ip().is_loopback() {
        Some("anonymous access is closed because the listen address is not a loopback address")
    } else if config.server.public_url.is_some() {
        Some("anonymous access is closed because server.public_url is set")
    } else if config.tenants.values().any(|tenant| tenant.has_credentials()) {
        Some("anonymous access is closed because a tenant of this host has credentials")
    } else {
        None
    }
}

pub(crate) fn check_reachable(request: &Request, tenant: &Tenant) -> a2a::Result<()> {
    match if is_exposed(tenant) { None } else { get_non_local_reason(request) } {
        None => Ok(()),
        Some(reason) => {
            Err(ErrorKind::Forbidden.with_message(format_args!("{reason}; {}", format_fix_hint(&tenant.name))))
        }
    }
}

/// Returns `None` if the request may be served without credentials.
pub(crate) fn get_non_local_reason(request: &Request) -> Option<&'static str> {
    get_shared_host_reason(&request.catalog, request.listen_address.socket)
        .or_else(|| get_remote_request_reason(request))
}

/// Whether the request comes from this machine, and is neither cross-origin nor visibly proxied.
pub(crate) fn is_local_request(request: &Request) -> bool {
    request.listen_address.socket.ip().is_loopback() && get_remote_request_reason(request).is_none()
}

fn get_remote_request_reason(request: &Request) -> Option<&'static str> {
    let authority = request.get_authority().unwrap_or_default();
    let is_same_origin = |origin: &str| {
        origin.split_once("://").is_some_and(|(_, origin_authority)| origin_authority.eq_ignore_ascii_case(authority))
    };
    let is_listed = |origin: &str| request.catalog.config.server.cors_origins.iter().any(|listed| listed == origin);
    let origin = request.head.headers.get(header::ORIGIN).map(|origin| origin.to_str().unwrap_or_default());
    if request.head.headers.keys().any(|name| FORWARDING_HEADERS.contains(&name.as_str())) {
        Some("without credentials this is not served through a proxy, and the request has a forwarding header")
    } else if !is_loopback_authority(authority) {
        // Prevents DNS rebinding, by which a web page bypasses the same-origin policy.
        Some("without credentials this is served only when the Host header is localhost or a loopback address")
    } else if origin.is_some_and(|origin| !is_same_origin(origin) && !is_listed(origin)) {
        Some("without credentials this is not served to pages whose Origin is not in server.cors_origins")
    } else {
        None
    }
}

fn is_loopback_authority(authority: &str) -> bool {
    let host = match authority.rsplit_once(':') {
        Some((host, port)) if port.bytes().all(|byte| byte.is_ascii_digit()) => host,
        _ => authority,
    };
    let address = host.trim_start_matches('[').trim_end_matches(']').parse::<IpAddr>();
    address.is_ok_and(|address| address.is_loopback()) || host.eq_ignore_ascii_case("localhost")
}
