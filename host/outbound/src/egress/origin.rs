//! URL parsing and origins.

use std::{fmt, net::IpAddr};

use http::Uri;

use crate::error::{Code, Result};

/// The scheme, host and port of a URL.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    pub tls: bool,
    /// Lowercase, without a trailing dot. An IPv6 address is in brackets.
    pub host: String,
    pub port: u16,
}

impl Origin {
    pub fn from_uri(uri: &Uri) -> Result<Self> {
        let tls = match uri.scheme_str() {
            Some("https") => true,
            Some("http") => false,
            _ => return Err(Code::Invalid.with_message("the URL must start with http:// or https://")),
        };
        let authority = uri.authority().map_or("", |authority| authority.as_str());
        let host = uri.host().unwrap_or("");
        if authority.contains('@') {
            return Err(Code::Invalid.with_message("the URL must not contain credentials: send them in a header"));
        }
        let origin = Self {
            tls,
            host: host.strip_suffix('.').unwrap_or(host).to_ascii_lowercase(),
            port: uri.port_u16().unwrap_or(get_default_port(tls)),
        };
        // Reject unusual authorities: an SSRF check is sound only if the connector parses them as the policy does.
        let is_hostname = host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
        let has_invalid_port = uri.port_u16().is_none() && authority != host;
        if origin.host.is_empty() || has_invalid_port || !(is_hostname || origin.parse_ip_address().is_some()) {
            return Err(Code::Invalid.with_message("the URL has no valid host and port"));
        }
        Ok(origin)
    }

    pub(super) fn parse_ip_address(&self) -> Option<IpAddr> {
        self.host.trim_start_matches('[').trim_end_matches(']').parse().ok()
    }

    pub(super) fn with_address(&self, address: IpAddr) -> Self {
        let host = if address.is_ipv6() { format!("[{address}]") } else { address.to_string() };
        Self { host, ..*self }
    }

    pub(super) fn is_localhost(&self) -> bool {
        self.host == "localhost"
    }
}

fn get_default_port(tls: bool) -> u16 {
    if tls { 443 } else { 80 }
}

/// Formats as the `allow_hosts` pattern that matches this origin.
impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", if self.tls { "https" } else { "http" }, self.host)?;
        if self.port == get_default_port(self.tls) { Ok(()) } else { write!(f, ":{}", self.port) }
    }
}

/// Parses a WHATWG URL, which normalizes internationalized names, spaces and alternative IP address notations.
pub fn parse_url(text: &str) -> Result<Uri> {
    let build_invalid_url_error =
        |error: &dyn std::error::Error| Code::Invalid.with_message(format_args!("not a valid URL: {error}"));
    let mut url = url::Url::parse(text).map_err(|error| build_invalid_url_error(&error))?;
    url.set_fragment(None);
    url.as_str().parse().map_err(|error| build_invalid_url_error(&error))
}
