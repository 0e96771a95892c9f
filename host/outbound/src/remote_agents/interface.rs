//! Selects the interface of a card that the client calls, and decides which address the card may direct it to.
//!
//! A card is untrusted. To prevent SSRF and credential leaks, another origin is used only if it is public HTTPS and
//! there is no key to send. Otherwise the configured host is used, since cards often advertise their bind address.

use http::{HeaderName, HeaderValue, Uri};
use url::Url;
use warren_host_a2a::{Version, client::Dialect};
use warren_host_config::Endpoint;

use super::card::AdvertisedInterface;
use crate::{
    egress::{
        origin::{Origin, parse_url},
        policy::EgressPolicy,
    },
    error::{Code, Error, Result},
};

pub(super) const VERSION_HEADER: HeaderName = HeaderName::from_static("a2a-version");
/// The policy for an origin that a remote agent chose.
pub(super) const PUBLIC_HTTPS_ONLY: EgressPolicy<'static> = EgressPolicy::PublicHttpsOr(&[]);
const MAX_LISTED_INTERFACES: usize = 8;

/// In order of preference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Binding {
    JsonRpc,
    HttpJson,
    Grpc,
}

/// The interface that the client calls.
#[derive(Debug)]
pub(super) struct AgentInterface {
    pub binding: Binding,
    pub dialect: Dialect,
    /// The interface's own `MAJOR.MINOR`, since a server may refuse any other minor version.
    pub version_header: HeaderValue,
    pub url: Url,
    pub tenant: Option<String>,
    /// Whether the card, not the operator, chose the host of `url`.
    pub is_cross_origin: bool,
}

/// Selects 1.0, else a later 1.x, else 0.3, and JSON-RPC before HTTP+JSON. gRPC is the last choice in any version: it
/// rounds large integers, and often has a port that a proxy does not forward.
pub(super) fn select_interface(entries: &[AdvertisedInterface], endpoint: &Endpoint) -> Result<AgentInterface> {
    let rank_interface = |entry: &AdvertisedInterface| {
        let (major, minor) = parse_version(&entry.version)?;
        let interface = resolve_interface(entry, (major, minor), endpoint)?;
        let version_rank = (entry.version.is_empty(), major == 0, minor);
        Some(((interface.binding == Binding::Grpc, version_rank, interface.binding), interface))
    };
    let best_interface = entries.iter().filter_map(rank_interface).min_by_key(|(rank, _)| *rank);
    best_interface.map(|(_, interface)| interface).ok_or_else(|| build_no_interface_error(entries))
}

fn build_no_interface_error(entries: &[AdvertisedInterface]) -> Error {
    let descriptions = entries.iter().take(MAX_LISTED_INTERFACES);
    let descriptions =
        descriptions.map(|entry| format!("{:.40} {:.20} at {:.100}", entry.binding, entry.version, entry.url));
    Code::Invalid.with_message(format_args!(
        "the agent card has no JSONRPC, HTTP+JSON or GRPC interface for A2A 1.x or 0.3 with a valid address; it has {:?}",
        Vec::from_iter(descriptions)
    ))
}

/// Returns the major and minor version, if the client supports them. As in the official clients, empty means 1.0.
fn parse_version(text: &str) -> Option<(u32, u32)> {
    let mut components = text.trim_start_matches('v').split(['.', '-']);
    match components.next()? {
        "" => Some((1, 0)),
        "0" => Some((0, 3)),
        "1" => Some((1, components.next().map_or(Some(0), |minor| minor.parse().ok())?)),
        _ => None,
    }
}

fn resolve_interface(entry: &AdvertisedInterface, version: (u32, u32), endpoint: &Endpoint) -> Option<AgentInterface> {
    let binding = match entry.binding.to_ascii_uppercase().as_str() {
        "JSONRPC" | "JSON-RPC" => Binding::JsonRpc,
        "HTTP+JSON" | "REST" => Binding::HttpJson,
        "GRPC" => Binding::Grpc,
        _ => return None,
    };
    let dialect = match (version, binding) {
        ((0, _), Binding::JsonRpc) => Dialect::V03JsonRpc,
        ((0, _), _) => Dialect::V03ProtoJson,
        _ => Dialect::V1,
    };
    let (url, is_cross_origin) = match binding {
        Binding::Grpc => resolve_grpc_address(&entry.url, endpoint)?,
        Binding::JsonRpc | Binding::HttpJson => resolve_http_url(&entry.url, endpoint)?,
    };
    Some(AgentInterface {
        binding,
        dialect,
        version_header: format!("{}.{}", version.0, version.1).try_into().ok()?,
        url,
        tenant: Some(entry.tenant.clone()).filter(|tenant| !tenant.is_empty() && dialect.version() == Version::V1),
        is_cross_origin,
    })
}

fn is_allowed_cross_origin(url: &Url, endpoint: &Endpoint) -> bool {
    let origin = parse_url(url.as_str()).and_then(|uri| Origin::from_uri(&uri));
    endpoint.key.is_none() && origin.is_ok_and(|origin| PUBLIC_HTTPS_ONLY.check_origin(&origin).is_ok())
}

/// Returns the URL to call, and whether it is cross-origin.
fn resolve_http_url(address: &str, endpoint: &Endpoint) -> Option<(Url, bool)> {
    let advertised_url = endpoint.url.join(address).ok().filter(Url::has_host)?;
    let is_cross_origin =
        advertised_url.origin() != endpoint.url.origin() && is_allowed_cross_origin(&advertised_url, endpoint);
    let mut url = if is_cross_origin { advertised_url.clone() } else { endpoint.url.clone() };
    url.set_path(advertised_url.path());
    url.set_query(advertised_url.query());
    Some((url, is_cross_origin))
}

/// Returns the origin to call, and whether it is another host. gRPC servers usually have a port of their own, so the
/// card may select a port of the configured host. It cannot select the path, or turn off TLS.
fn resolve_grpc_address(address: &str, endpoint: &Endpoint) -> Option<(Url, bool)> {
    let (declared_tls, target) = match address.split_once("://") {
        Some(("https" | "grpcs", target)) => (Some(true), target),
        Some(("http", target)) => (Some(false), target),
        Some(("grpc", target)) => (None, target),
        // In `dns://RESOLVER/HOST:PORT`, the resolver is ignored.
        Some(("dns", target)) => (None, target.split_once('/')?.1),
        Some(_) => return None,
        None => (None, address.strip_prefix("dns:").unwrap_or(address)),
    };
    // `Url` would drop a default port, which is then indistinguishable from an absent one.
    let target: Uri = format!("http://{target}").parse().ok()?;
    let host = target.host()?;
    let is_configured_host = endpoint.url.host_str()?.eq_ignore_ascii_case(host);
    let port = match (target.port_u16(), declared_tls) {
        (Some(port), _) => port,
        (None, Some(false)) => 80,
        (None, None) if is_configured_host => endpoint.url.port_or_known_default()?,
        (None, _) => 443,
    };
    let is_endpoint_tls = endpoint.url.scheme() == "https";
    let uses_tls = declared_tls.unwrap_or(is_endpoint_tls || port == 443);
    let build_url =
        |uses_tls, host| Url::parse(&format!("{}://{host}:{port}", if uses_tls { "https" } else { "http" })).ok();
    match build_url(uses_tls, host) {
        Some(url) if !is_configured_host && is_allowed_cross_origin(&url, endpoint) => Some((url, true)),
        _ => Some((build_url(uses_tls || is_endpoint_tls, endpoint.url.host_str()?)?, false)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_entry(url: &str, binding: &str, version: &str) -> AdvertisedInterface {
        AdvertisedInterface { url: url.into(), binding: binding.into(), version: version.into(), tenant: String::new() }
    }

    #[test]
    fn card_selects_only_the_configured_host_or_public_https_without_a_key() {
        const PLAIN: &str = "http://peer.test:8000";
        const TLS: &str = "https://peer.test";
        for (configured_url, has_key, binding, address, expected_url, is_cross_origin) in [
            (PLAIN, true, "GRPC", "peer.test:50051", "http://peer.test:50051/", false),
            (PLAIN, true, "GRPC", "peer.test", "http://peer.test:8000/", false),
            (PLAIN, true, "GRPC", "http://peer.test:50051/agents/a", "http://peer.test:50051/", false),
            (PLAIN, true, "GRPC", "dns:///peer.test:50051", "http://peer.test:50051/", false),
            (PLAIN, true, "GRPC", "grpcs://peer.test:50051", "https://peer.test:50051/", false),
            (PLAIN, false, "GRPC", "[::]:50051", "http://peer.test:50051/", false),
            (PLAIN, false, "GRPC", "other.test:50051", "http://peer.test:50051/", false),
            (PLAIN, false, "GRPC", "other.test:443", "https://other.test/", true),
            (TLS, true, "GRPC", "http://peer.test:50051", "https://peer.test:50051/", false),
            (TLS, true, "GRPC", "other.test:8443", "https://peer.test:8443/", false),
            (TLS, false, "GRPC", "other.test:8443", "https://other.test:8443/", true),
            (TLS, false, "GRPC", "https://127.0.0.1:8443", "https://peer.test:8443/", false),
            (TLS, false, "HTTP+JSON", "https://other.test/a2a", "https://other.test/a2a", true),
            (TLS, true, "HTTP+JSON", "https://other.test/a2a", "https://peer.test/a2a", false),
            (PLAIN, false, "HTTP+JSON", "http://peer.test:9000/a2a", "http://peer.test:8000/a2a", false),
        ] {
            let endpoint = Endpoint::new(configured_url, has_key.then(|| "key".to_owned().into()), None).unwrap();
            let interface = select_interface(&[build_entry(address, binding, "1.0")], &endpoint).unwrap();
            assert_eq!(
                (interface.url.as_str(), interface.is_cross_origin),
                (expected_url, is_cross_origin),
                "{address}"
            );
        }
    }

    #[test]
    fn interfaces_are_ranked_by_version_and_binding() {
        let endpoint = Endpoint::new("http://peer.test", None, None).unwrap();
        let mut entries = vec![
            build_entry("/", "JSONRPC", "2.0"),
            build_entry("unix:///run/agent.sock", "GRPC", "1.0"),
            build_entry("peer.test:1", "GRPC", "1.0"),
            build_entry("/", "JSONRPC", "0.3.0"),
            build_entry("/", "JSONRPC", "1.12.1"),
            build_entry("/", "HTTP+JSON", "1.0"),
            build_entry("/", "jsonrpc", "1.0.0"),
        ];
        for (binding, version) in [
            (Binding::JsonRpc, "1.0"),
            (Binding::HttpJson, "1.0"),
            (Binding::JsonRpc, "1.12"),
            (Binding::JsonRpc, "0.3"),
            (Binding::Grpc, "1.0"),
        ] {
            let interface = select_interface(&entries, &endpoint).unwrap();
            assert_eq!((interface.binding, interface.version_header.to_str().unwrap()), (binding, version));
            entries.pop();
        }
        assert!(select_interface(&entries, &endpoint).unwrap_err().message.contains("JSONRPC 2.0"));
    }
}
