//! `[server]`.

use std::path::PathBuf;

use serde::{Deserialize, Deserializer, de::Error as _};

use crate::{
    auth::load_key,
    host_pattern::HostPattern,
    secret::{Secret, SecretSource},
    units::{ConfigDuration, Size},
};

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServerConfig {
    /// The base of the URLs in cards, without a trailing slash.
    #[serde(deserialize_with = "parse_base_url")]
    pub public_url: Option<String>,
    #[serde(deserialize_with = "parse_versions")]
    pub a2a_versions: Vec<String>,
    /// A PostgreSQL URL, as a literal or a secret. Default: SQLite in the data directory.
    #[serde(deserialize_with = "parse_text_or_secret")]
    pub store: Option<Secret>,
    #[serde(deserialize_with = "parse_token")]
    pub admin_token: Option<Secret>,
    /// Webhook targets to allow in addition to public https addresses: exceptions to the SSRF protection.
    pub allow_webhooks: Vec<HostPattern>,
    /// How long a failing webhook is retried before its pending events are dropped.
    pub webhook_retry: ConfigDuration,
    pub max_body: Size,
    /// A task whose log reaches this size rejects further messages, because a guest that reads it loads the entire log
    /// into memory.
    pub max_task: Size,
    /// The largest plugin that can be deployed.
    #[serde(deserialize_with = "parse_plugin_size")]
    pub max_plugin_size: Size,
    /// The timeout for reading a request's headers, and for each pause in its body.
    pub read_timeout: ConfigDuration,
    /// How long a connection with no request in progress stays open. Unset, the server's default applies.
    pub idle_timeout: Option<ConfigDuration>,
    /// The URL of a proxy for outbound requests, as a literal or a secret. Default: the usual environment variables.
    #[serde(deserialize_with = "parse_proxy")]
    pub outbound_proxy: Option<Secret>,
    /// The total memory of all sandboxes. Default: three quarters of the machine's or container's memory.
    pub memory: Option<Size>,
    pub retention: Option<ConfigDuration>,
    /// The time that running turns have to finish at shutdown.
    pub shutdown_grace: ConfigDuration,
    /// How long an unresponsive host keeps its active tasks when hosts share a store.
    pub lease: ConfigDuration,
    pub tls: Option<TlsConfig>,
    /// Origins in the form of the `Origin` header, or `*`.
    #[serde(deserialize_with = "parse_origins")]
    pub cors_origins: Vec<String>,
    /// Networks whose forwarding headers are trusted.
    #[serde(deserialize_with = "parse_networks")]
    pub trusted_proxies: Vec<ipnet::IpNet>,
    /// A PEM file with the P-256 key that signs cards.
    pub signing_key: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TlsConfig {
    pub cert: PathBuf,
    pub key: PathBuf,
}

/// SQLite limits a row to 10^9 bytes, and PostgreSQL limits a value to 1 GiB.
pub const MAX_STORABLE_PLUGIN_SIZE: Size = Size::from_mebibytes(900);

const A2A_VERSIONS: [&str; 2] = ["1.0", "0.3"];

impl Default for ServerConfig {
    fn default() -> Self {
        Self {
            public_url: None,
            a2a_versions: A2A_VERSIONS.map(Into::into).into(),
            store: None,
            admin_token: None,
            allow_webhooks: Vec::new(),
            webhook_retry: ConfigDuration::from_secs(24 * 60 * 60),
            max_body: Size::from_mebibytes(16),
            max_task: Size::from_mebibytes(256),
            // Twice the size of a Python agent that uses a large framework.
            max_plugin_size: Size::from_mebibytes(256),
            read_timeout: ConfigDuration::from_secs(10),
            idle_timeout: None,
            outbound_proxy: None,
            memory: None,
            retention: None,
            // Below the default Kubernetes termination grace period of 30 seconds.
            shutdown_grace: ConfigDuration::from_secs(20),
            lease: ConfigDuration::from_secs(10),
            tls: None,
            cors_origins: Vec::new(),
            trusted_proxies: Vec::new(),
            signing_key: None,
        }
    }
}

impl ServerConfig {
    pub fn supports_version(&self, version: &str) -> bool {
        self.a2a_versions.iter().any(|supported| supported == version)
    }

    pub fn check_plugin_size(&self, size: u64) -> anyhow::Result<()> {
        let limit = self.max_plugin_size;
        anyhow::ensure!(size <= limit.0, "it is larger than the limit of {limit} (server.max_plugin_size)");
        Ok(())
    }
}

fn parse_plugin_size<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Size, D::Error> {
    let size = Size::deserialize(deserializer)?;
    if size.0 > MAX_STORABLE_PLUGIN_SIZE.0 {
        return Err(D::Error::custom(format!(
            "the store holds plugins of up to {MAX_STORABLE_PLUGIN_SIZE}, not {size}"
        )));
    }
    Ok(size)
}

fn parse_base_url<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    match url::Url::parse(&String::deserialize(deserializer)?) {
        Ok(url) if ["http", "https"].contains(&url.scheme()) && url.query().is_none() && url.fragment().is_none() => {
            Ok(Some(url.as_str().trim_end_matches('/').to_owned()))
        }
        _ => Err(D::Error::custom("expected a URL such as \"https://agents.example.com\"")),
    }
}

fn parse_origins<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let parse_origin = |text: String| match url::Url::parse(&text) {
        _ if text == "*" => Ok(text),
        Ok(url) if url.has_host() && ["", "/"].contains(&url.path()) && !text.contains('*') => {
            Ok(format!("{}://{}", url.scheme(), &url[url::Position::BeforeHost..url::Position::AfterPort]))
        }
        _ => Err(D::Error::custom(format!("{text:?} is not \"*\" or an origin such as \"https://app.example.com\""))),
    };
    Vec::<String>::deserialize(deserializer)?.into_iter().map(parse_origin).collect()
}

fn parse_versions<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let versions = Vec::<String>::deserialize(deserializer)?;
    if versions.is_empty() || versions.iter().any(|version| !A2A_VERSIONS.contains(&version.as_str())) {
        return Err(D::Error::custom("expected \"1.0\", \"0.3\" or both"));
    }
    Ok(versions)
}

fn parse_text_or_secret<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Secret>, D::Error> {
    match toml::Value::deserialize(deserializer)? {
        toml::Value::String(text) => Ok(Some(text.into())),
        table => table.try_into().map(Some).map_err(|error| D::Error::custom(error.message())),
    }
}

/// The error omits the value, which may hold a password.
fn parse_proxy<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Secret>, D::Error> {
    let proxy = parse_text_or_secret(deserializer)?;
    let is_proxy_url = |url: url::Url| url.has_host() && ["http", "https", "socks5", "socks5h"].contains(&url.scheme());
    let text = proxy.as_ref().map_or("", Secret::expose);
    if !text.is_empty() && !url::Url::parse(text).is_ok_and(is_proxy_url) {
        return Err(D::Error::custom(
            "`outbound_proxy` must be an http://, https:// or socks5:// URL, or \"\" for no proxy",
        ));
    }
    Ok(proxy)
}

fn parse_token<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Secret>, D::Error> {
    load_key(SecretSource::deserialize(deserializer)?).map(Some).map_err(D::Error::custom)
}

fn parse_networks<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<ipnet::IpNet>, D::Error> {
    let parse_network = |text: String| {
        let network = text.parse().or_else(|_| text.parse::<std::net::IpAddr>().map(Into::into));
        network.map_err(|_| D::Error::custom(format!("{text:?} is not an address or a network such as \"10.0.0.0/8\"")))
    };
    Vec::<String>::deserialize(deserializer)?.into_iter().map(parse_network).collect()
}
