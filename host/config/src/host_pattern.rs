//! Host patterns for egress allowlists.

use std::{fmt, net::IpAddr};

use ipnet::IpNet;
use serde::Deserialize;

/// A pattern such as `https://*.example.org`, `http://127.0.0.1:*` or `http://10.0.0.0/8:8080`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct HostPattern {
    pub tls: bool,
    pub hosts: HostMatcher,
    /// `None` matches any port.
    pub port: Option<u16>,
    source_text: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HostMatcher {
    /// Every name, and every public address.
    Any,
    /// Names with this suffix, which starts with a dot.
    Subdomains(String),
    Name(String),
    /// `localhost` and the loopback addresses.
    Loopback,
    Network(IpNet),
}

impl TryFrom<String> for HostPattern {
    type Error = String;

    fn try_from(source_text: String) -> Result<Self, String> {
        let (tls, hosts, port) = parse_pattern(&source_text.trim().to_lowercase()).map_err(|reason| {
            format!(
                "{source_text:?} {reason}; write a pattern such as \"https://api.example.com\", \
                 \"https://*.example.org\", \"http://127.0.0.1:*\" or \"http://10.0.0.0/8:8080\""
            )
        })?;
        Ok(Self { tls, hosts, port, source_text })
    }
}

fn parse_pattern(text: &str) -> Result<(bool, HostMatcher, Option<u16>), &'static str> {
    let (tls, rest) = match text.split_once("://") {
        Some(("https", rest)) => (true, rest),
        Some(("http", rest)) => (false, rest),
        Some(_) => return Err("is neither http nor https"),
        None => (true, text),
    };
    let rest = rest.strip_suffix('/').unwrap_or(rest);
    let (hosts, port) = match rest.rsplit_once(':').filter(|(_, port)| !port.contains(']')) {
        Some((hosts, "*")) => (hosts, None),
        Some((hosts, port)) => (hosts, Some(port.parse().map_err(|_| "has a path or a bad port")?)),
        None => (rest, Some(if tls { 443 } else { 80 })),
    };
    Ok((tls, parse_hosts(hosts)?, port))
}

fn parse_hosts(text: &str) -> Result<HostMatcher, &'static str> {
    if text == "*" {
        return Ok(HostMatcher::Any);
    }
    if text.contains('/') {
        let network = text.replace(['[', ']'], "").parse::<IpNet>();
        return network
            .map(|network| HostMatcher::Network(network.trunc()))
            .map_err(|_| "has a path, but grants are by host");
    }
    let parent_domain = text.strip_prefix("*.");
    let host = parent_domain.unwrap_or(text);
    if host.contains('*') {
        return Err("may have `*` only as the whole host or as its first label");
    }
    match (url::Host::parse(host.trim_end_matches('.')).map_err(|_| "has no valid host")?, parent_domain) {
        (url::Host::Domain(name), Some(_)) => Ok(HostMatcher::Subdomains(format!(".{name}"))),
        (url::Host::Domain(name), None) if name == "localhost" => Ok(HostMatcher::Loopback),
        (url::Host::Domain(name), None) => Ok(HostMatcher::Name(name)),
        (url::Host::Ipv4(address), None) => Ok(HostMatcher::Network(IpAddr::from(address).into())),
        (url::Host::Ipv6(address), None) => Ok(HostMatcher::Network(address.to_canonical().into())),
        (_, Some(_)) => Err("has `*` before an address"),
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source_text)
    }
}
