//! How a connection reaches its origin, so that the address policy holds with and without a proxy.

use std::{
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use super::{
    origin::Origin,
    policy::{AllowedAddresses, EgressPolicy},
    proxy::{Proxy, ProxyEnvironment, ProxyProtocol},
    resolver::Resolver,
};
use crate::error::{Code, Result};

/// Where only the proxy resolves public names, a local lookup may never be answered.
const OPTIONAL_LOOKUP_TIMEOUT: Duration = Duration::from_secs(2);

/// What a proxy is trusted with. The host cannot see which address a proxy resolves a name to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum ProxyMode {
    /// Plain HTTP/1.1 to a URL of the operator's is sent in absolute form: many proxies tunnel only to port 443.
    Forward,
    /// Any other request to a URL of the operator's is tunneled by name.
    TunnelByName,
    /// HTTPS to a name that a pattern grants exactly. The certificate proves that the server is the granted one, so
    /// the proxy may resolve the name, unless the host resolves it to an address that is not allowed.
    TunnelByGrantedName,
    /// The host resolves the name and tunnels to an allowed address, which prevents DNS rebinding.
    TunnelByAddress,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct ProxyUse {
    pub proxy: Arc<Proxy>,
    pub mode: ProxyMode,
}

impl ProxyUse {
    pub fn new(proxy: Arc<Proxy>, policy: EgressPolicy<'_>, origin: &Origin, is_http2: bool) -> Self {
        let can_forward = !origin.tls && !is_http2 && proxy.protocol != ProxyProtocol::Socks5;
        let mode = match policy {
            EgressPolicy::Unrestricted if can_forward => ProxyMode::Forward,
            EgressPolicy::Unrestricted => ProxyMode::TunnelByName,
            _ if origin.tls && policy.grants_exact_name(origin) => ProxyMode::TunnelByGrantedName,
            _ => ProxyMode::TunnelByAddress,
        };
        Self { proxy, mode }
    }
}

pub(super) enum Route<'a> {
    Direct(Vec<IpAddr>),
    Forward(&'a Proxy),
    /// Each target is `host:port`. They are tried in order.
    Tunnel(&'a Proxy, Vec<String>),
}

pub(super) struct Router {
    pub allowed_addresses: AllowedAddresses,
    pub proxy_use: Option<ProxyUse>,
    pub environment: Arc<ProxyEnvironment>,
}

impl Router {
    pub async fn select_route(&self, origin: &Origin, resolver: &Resolver) -> Result<Route<'_>> {
        let lookup = resolver.resolve_host(&origin.host);
        let Some(ProxyUse { proxy, mode }) = &self.proxy_use else {
            return Ok(Route::Direct(self.filter_addresses(&lookup.await?)?));
        };
        let tunnel_by_name = || Route::Tunnel(proxy, vec![format!("{}:{}", origin.host, origin.port)]);
        let resolved_addresses = match mode {
            ProxyMode::Forward => return Ok(Route::Forward(proxy)),
            ProxyMode::TunnelByName => return Ok(tunnel_by_name()),
            ProxyMode::TunnelByGrantedName => match tokio::time::timeout(OPTIONAL_LOOKUP_TIMEOUT, lookup).await {
                Ok(Ok(addresses)) => addresses,
                _ => return Ok(tunnel_by_name()),
            },
            ProxyMode::TunnelByAddress => lookup.await.map_err(|error| {
                error.with_context(
                    "the host cannot resolve the name, and the proxy resolves only https:// names that are granted \
                     without a wildcard",
                )
            })?,
        };
        let mut addresses = self.filter_addresses(&resolved_addresses)?;
        let is_exempt = |address: &IpAddr| self.environment.is_exempt(&origin.with_address(*address));
        if addresses.iter().any(is_exempt) {
            addresses.retain(is_exempt);
            return Ok(Route::Direct(addresses));
        }
        // Proxies that filter by domain refuse a tunnel to an address.
        if *mode == ProxyMode::TunnelByGrantedName && addresses.len() == resolved_addresses.len() {
            return Ok(tunnel_by_name());
        }
        // The lookup's order reflects the host's connectivity, not the proxy's.
        addresses.sort_by_key(IpAddr::is_ipv6);
        let format_target = |address| SocketAddr::new(address, origin.port).to_string();
        Ok(Route::Tunnel(proxy, addresses.into_iter().map(format_target).collect()))
    }

    fn filter_addresses(&self, addresses: &[IpAddr]) -> Result<Vec<IpAddr>> {
        let allowed_addresses: Vec<_> =
            addresses.iter().copied().filter(|address| self.allowed_addresses.contains(*address)).collect();
        if allowed_addresses.is_empty() {
            return Err(Code::Denied.with_message("the name resolves to an internal address that is not allowed"));
        }
        Ok(allowed_addresses)
    }
}
