//! The address of the client behind any trusted proxies.

use std::net::{IpAddr, SocketAddr};

use crate::request::Request;

/// Follows `X-Forwarded-For` from its end while the sender is in `server.trusted_proxies`. Earlier entries are the
/// client's own, and may be forged.
pub(super) fn get_client_address(request: &Request) -> IpAddr {
    let trusted_proxies = &request.catalog.config.server.trusted_proxies;
    let mut address = request.peer.ip().to_canonical();
    if trusted_proxies.is_empty() {
        return address;
    }
    let headers = request.head.headers.get_all("x-forwarded-for").iter().rev();
    let mut entries = headers.flat_map(|value| value.to_str().unwrap_or_default().rsplit(',')).map(parse_entry);
    while trusted_proxies.iter().any(|network| network.contains(&address))
        && let Some(Some(forwarded_address)) = entries.next()
    {
        address = forwarded_address;
    }
    address
}

/// Some proxies append the client's port.
fn parse_entry(entry: &str) -> Option<IpAddr> {
    let entry = entry.trim();
    entry.parse().or_else(|_| entry.parse().map(|address: SocketAddr| address.ip())).ok()
}
