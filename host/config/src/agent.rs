//! `[tenants.T.agents.A]`: one agent's plugin, settings and grants.

use std::{collections::BTreeMap, path::PathBuf};

use http::{HeaderName, HeaderValue};
use serde::{Deserialize, Deserializer, de::Error as _};
use serde_json::Value;

use crate::{
    card_overrides::CardOverrides,
    host_pattern::HostPattern,
    limits::LimitOverrides,
    peers::PeerGrant,
    secret::{Secret, SecretSource},
};

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AgentConfig {
    /// The agent's plugin file, in the tenant's directory or else the served directory. Default: the agent's name.
    pub plugin: Option<String>,
    pub card: CardOverrides,
    /// Applied over `card` for authenticated callers.
    pub extended_card: Option<CardOverrides>,
    #[serde(deserialize_with = "parse_json_table")]
    pub settings: serde_json::Map<String, Value>,
    /// The environment variables of a turn. The guest can read them.
    #[serde(deserialize_with = "parse_environment")]
    pub env: BTreeMap<String, String>,
    pub limits: LimitOverrides,
    pub allow_hosts: Vec<HostPattern>,
    pub secrets: BTreeMap<String, InjectedSecret>,
    /// Read-only directory mounts, from guest path to host path.
    pub folders: BTreeMap<String, PathBuf>,
    pub models: Vec<String>,
    /// `SERVER`, or `SERVER/TOOL` for one tool.
    pub tools: Vec<String>,
    pub agents: Vec<PeerGrant>,
}

/// Integers and booleans are converted to strings, as in `PORT = 8080`.
fn parse_environment<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<String, String>, D::Error> {
    let parse_variable = |(name, value): (String, toml::Value)| {
        let text = match value {
            toml::Value::String(text) => text,
            toml::Value::Integer(_) | toml::Value::Boolean(_) => value.to_string(),
            _ => {
                return Err(format!(
                    "env.{name} must be a string; a credential that the guest must not read belongs in `secrets`"
                ));
            }
        };
        if name.is_empty() || name.contains(['=', '\0']) || text.contains('\0') {
            return Err(format!(
                "env has the variable {name:?}: a valid name is non-empty and has no `=`, and NUL is not allowed"
            ));
        }
        Ok((name, text))
    };
    toml::Table::deserialize(deserializer)?
        .into_iter()
        .map(parse_variable)
        .collect::<Result<_, _>>()
        .map_err(D::Error::custom)
}

fn parse_json_table<'de, D: Deserializer<'de>>(deserializer: D) -> Result<serde_json::Map<String, Value>, D::Error> {
    Ok(toml::Table::deserialize(deserializer)?.into_iter().map(|(key, value)| (key, to_json(value))).collect())
}

/// Converts datetimes to strings; serde would otherwise expose the TOML parser's private wrapper type.
fn to_json(value: toml::Value) -> Value {
    match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Float(number) => number.into(),
        toml::Value::Boolean(flag) => flag.into(),
        toml::Value::Datetime(date) => date.to_string().into(),
        toml::Value::Array(items) => items.into_iter().map(to_json).collect(),
        toml::Value::Table(table) => table.into_iter().map(|(key, value)| (key, to_json(value))).collect(),
    }
}

/// A header that the host adds to the agent's requests to one host.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "SecretTable")]
pub struct InjectedSecret {
    pub value: Secret,
    /// Lowercase, with a port if one was configured.
    pub host: String,
    pub header: HeaderName,
    /// The prefix and the value, marked sensitive.
    pub header_value: HeaderValue,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SecretTable {
    env: Option<String>,
    file: Option<PathBuf>,
    host: String,
    header: Option<String>,
    prefix: Option<String>,
}

impl TryFrom<SecretTable> for InjectedSecret {
    type Error = String;

    fn try_from(SecretTable { env, file, host, header, prefix }: SecretTable) -> Result<Self, String> {
        if host.contains(['/', '*']) {
            return Err(format!("`host` must be one host name, such as \"api.example.com\", not {host:?}"));
        }
        let value = Secret::try_from(SecretSource { env, file })?;
        let prefix = prefix.unwrap_or_else(|| if header.is_none() { "Bearer " } else { "" }.into());
        let header = header.as_deref().unwrap_or("authorization");
        let header = header.parse().map_err(|_| format!("{header:?} is not a valid HTTP header name"))?;
        let mut header_value = HeaderValue::try_from(format!("{prefix}{}", value.expose()))
            .map_err(|_| "the secret contains characters that are invalid in an HTTP header value".to_owned())?;
        header_value.set_sensitive(true);
        Ok(Self { value, host: host.trim().to_ascii_lowercase(), header, header_value })
    }
}
