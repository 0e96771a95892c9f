//! The address at which a client reaches this host.

use url::Url;
use warren_host_a2a::{self as a2a, ErrorKind};

use super::grpc_address::GrpcAddressForm;
use crate::{auth::is_local_request, request::Request};

pub(super) const FORWARDING_HEADERS: &str = "Forwarded, X-Forwarded-Proto, X-Forwarded-Host, X-Forwarded-Prefix";

/// Enough for a DNS name and a port.
const MAX_AUTHORITY_BYTES: usize = 300;

pub(crate) struct PublicAddress {
    /// The URL of the default tenant's endpoint, without a trailing slash.
    pub url: String,
    /// The address of the gRPC interface, in the form that the client accepts.
    pub grpc_address: String,
    /// The address is `server.public_url` or a loopback address. Otherwise the client controls it.
    pub is_trusted: bool,
    pub depends_on_forwarding: bool,
}

impl PublicAddress {
    pub fn from_request(request: &Request) -> a2a::Result<Self> {
        let config = &request.catalog.config.server;
        let peer = request.peer.ip().to_canonical();
        let is_proxied = config.trusted_proxies.iter().any(|network| network.contains(&peer));
        let (url, is_trusted) = match &config.public_url {
            Some(url) => (Url::parse(url).ok(), true),
            None => (build_request_url(request, is_proxied), !is_proxied && is_local_request(request)),
        };
        let url = url.ok_or_else(|| {
            ErrorKind::InvalidRequest.with_message("the request's Host or forwarding header is not valid")
        })?;
        let host = url.host_str().unwrap_or_default();
        let port = url.port_or_known_default().unwrap_or_default();
        Ok(Self {
            url: url.as_str().trim_end_matches('/').into(),
            grpc_address: match GrpcAddressForm::from_request(request) {
                GrpcAddressForm::Target => format!("{host}:{port}"),
                GrpcAddressForm::Origin => format!("{}://{host}:{port}", url.scheme()),
            },
            is_trusted,
            depends_on_forwarding: is_proxied && config.public_url.is_none(),
        })
    }
}

fn build_request_url(request: &Request, is_proxied: bool) -> Option<Url> {
    let get_forwarded = |name, header| is_proxied.then(|| get_forwarded_value(request, name, header)).flatten();
    let scheme = get_forwarded("proto", "x-forwarded-proto").unwrap_or(request.listen_address.scheme());
    let bound_address = request.listen_address.socket.to_string();
    let host = get_forwarded("host", "x-forwarded-host").or(request.get_authority()).unwrap_or(&bound_address);
    if host.len() > MAX_AUTHORITY_BYTES || host.contains(['/', '\\', '@', '?', '#']) {
        return None;
    }
    let mut url = Url::parse(&format!("{scheme}://{host}")).ok()?;
    url.set_path(get_forwarded("prefix", "x-forwarded-prefix").unwrap_or_default());
    ["http", "https"].contains(&url.scheme()).then_some(url)
}

/// Returns the value from the proxy nearest the client: `parameter` of `Forwarded` (RFC 7239), or else the legacy
/// `header`.
fn get_forwarded_value<'a>(request: &'a Request, parameter: &str, header: &str) -> Option<&'a str> {
    let get_first_element = |header| request.get_header(header)?.split(',').next();
    let mut pairs =
        get_first_element("forwarded").unwrap_or_default().split(';').filter_map(|pair| pair.split_once('='));
    let rfc7239_value = pairs.find(|(name, _)| name.trim().eq_ignore_ascii_case(parameter)).map(|(_, value)| value);
    rfc7239_value
        .or_else(|| get_first_element(header))
        .map(|value| value.trim().trim_matches('"'))
        .filter(|value| !value.is_empty())
}
