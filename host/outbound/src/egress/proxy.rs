//! Which proxy, if any, a destination is reached through. This module does no network I/O.

use std::{net::IpAddr, sync::Arc};

use base64::{Engine as _, engine::general_purpose::STANDARD};
use http::{HeaderValue, Uri};
use hyper_util::client::proxy::matcher::Matcher;
use percent_encoding::percent_decode_str;
use url::Url;

use super::origin::Origin;
use crate::error::{Code, Result};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum ProxyProtocol {
    Http,
    Https,
    Socks5,
}

/// Has no `Debug` implementation, since it holds a password.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Proxy {
    pub protocol: ProxyProtocol,
    pub origin: Origin,
    /// The user name and the password.
    pub credentials: Option<(String, String)>,
}

impl Proxy {
    fn parse(text: &str) -> Option<Self> {
        let url = Url::parse(&if text.contains("://") { text.to_owned() } else { format!("http://{text}") }).ok()?;
        let (protocol, default_port) = match url.scheme() {
            "http" => (ProxyProtocol::Http, 80),
            "https" => (ProxyProtocol::Https, 443),
            "socks5" | "socks5h" => (ProxyProtocol::Socks5, 1080),
            _ => return None,
        };
        let origin = Origin {
            tls: protocol == ProxyProtocol::Https,
            host: url.host_str()?.to_ascii_lowercase(),
            port: url.port().unwrap_or(default_port),
        };
        let decode_text = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let credentials = (!url.username().is_empty() || url.password().is_some())
            .then(|| (decode_text(url.username()), decode_text(url.password().unwrap_or_default())));
        Some(Self { protocol, origin, credentials })
    }

    /// Returns the value of `Proxy-Authorization`.
    pub fn build_authorization(&self) -> Option<HeaderValue> {
        let (user, password) = self.credentials.as_ref()?;
        let mut value =
            HeaderValue::try_from(format!("Basic {}", STANDARD.encode(format!("{user}:{password}")))).ok()?;
        value.set_sensitive(true);
        Some(value)
    }
}

/// An invalid URL is kept as an error, so that requests fail instead of bypassing the proxy.
type ProxyChoice = Option<Result<Arc<Proxy>>>;

/// An empty `text` means no proxy. The error omits `text`, which may contain a password.
fn parse_choice(setting_name: &str, text: &str) -> ProxyChoice {
    let build_error = || {
        Code::Unavailable
            .with_message(format_args!("the host's {setting_name} is not an http://, https:// or socks5:// proxy URL"))
    };
    let text = Some(text.trim()).filter(|text| !text.is_empty())?;
    Some(Proxy::parse(text).map(Arc::new).ok_or_else(build_error))
}

/// The proxy environment variables.
pub(super) struct ProxyEnvironment {
    http_proxy: ProxyChoice,
    https_proxy: ProxyChoice,
    /// The entries of `NO_PROXY`: an optional port, and a matcher that intercepts every other host.
    exemptions: Vec<(Option<u16>, Matcher)>,
}

impl ProxyEnvironment {
    /// As in curl, the lowercase form of a variable takes precedence.
    pub fn read(get_variable: impl Fn(&str) -> Option<String>) -> Self {
        let get_either_case = |name: &str| {
            [&name.to_ascii_lowercase(), name]
                .into_iter()
                .filter_map(&get_variable)
                .find(|text| !text.trim().is_empty())
        };
        let read_proxy = |name| parse_choice(name, &get_either_case(name)?);
        let no_proxy = get_either_case("NO_PROXY").unwrap_or_default();
        Self {
            http_proxy: read_proxy("HTTP_PROXY").or_else(|| read_proxy("ALL_PROXY")),
            https_proxy: read_proxy("HTTPS_PROXY").or_else(|| read_proxy("ALL_PROXY")),
            exemptions: no_proxy.split([',', ' ']).filter(|entry| !entry.is_empty()).map(parse_exemption).collect(),
        }
    }

    /// Whether `origin` is reached directly, whichever proxy is set.
    pub fn is_exempt(&self, origin: &Origin) -> bool {
        let is_listed = || {
            let Ok(uri) = origin.to_string().parse::<Uri>() else { return false };
            self.exemptions
                .iter()
                .any(|(port, matcher)| port.is_none_or(|port| port == origin.port) && matcher.intercept(&uri).is_none())
        };
        origin.is_localhost()
            || origin.host.ends_with(".localhost")
            || origin.parse_ip_address().is_some_and(is_host_relative)
            || is_listed()
    }
}

/// Also accepts `*.example.com`, `[::1]` and `host:port`, which `Matcher` does not.
fn parse_exemption(entry: &str) -> (Option<u16>, Matcher) {
    let host_and_port = entry.rsplit_once(':').filter(|(host, _)| !host.contains(':') || host.ends_with(']'));
    let (host, port) = match host_and_port.and_then(|(host, port)| Some((host, port.parse().ok()?))) {
        Some((host, port)) => (host, Some(port)),
        None => (entry, None),
    };
    let host = host.strip_prefix("*.").unwrap_or(host).trim_matches(['[', ']']);
    (port, Matcher::builder().all("http://unused.invalid").no(host).build_lossy())
}

/// Through a proxy, such an address would name the proxy's machine or link, which no grant refers to.
fn is_host_relative(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => address.is_loopback() || address.is_unspecified() || address.is_link_local(),
        IpAddr::V6(address) => address.is_loopback() || address.is_unspecified() || address.is_unicast_link_local(),
    }
}

pub(super) struct ProxySelector {
    environment: Arc<ProxyEnvironment>,
    /// `server.outbound_proxy`, if it is set.
    configured_proxy: parking_lot::RwLock<Option<ProxyChoice>>,
}

impl ProxySelector {
    pub fn new(environment: Arc<ProxyEnvironment>) -> Self {
        Self { environment, configured_proxy: parking_lot::RwLock::default() }
    }

    pub fn set_configured_proxy(&self, url: Option<&str>) {
        *self.configured_proxy.write() = url.map(|url| parse_choice("server.outbound_proxy", url));
    }

    pub fn select_proxy(&self, origin: &Origin) -> Result<Option<Arc<Proxy>>> {
        let configured_proxy = self.configured_proxy.read();
        let choice = match &*configured_proxy {
            Some(choice) => choice,
            None if origin.tls => &self.environment.https_proxy,
            None => &self.environment.http_proxy,
        };
        choice.as_ref().filter(|_| !self.environment.is_exempt(origin)).cloned().transpose()
    }
}
