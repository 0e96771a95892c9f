//! `[tools.*]`: MCP servers.

use std::{collections::BTreeMap, num::NonZeroUsize, path::PathBuf};

use serde::{Deserialize, Deserializer, de::Error as _};

use crate::{endpoint::Endpoint, secret::Secret, units::ConfigDuration};

/// An MCP server.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(try_from = "ToolTable")]
pub struct ToolServerConfig {
    pub transport: ToolTransport,
    /// The timeout for server startup, and for each call.
    pub timeout: ConfigDuration,
    /// The idle timeout of a session.
    pub idle: ConfigDuration,
    /// The maximum number of concurrent sessions.
    pub sessions: NonZeroUsize,
    pub session_per: SessionScope,
}

/// The scope within which one caller's turns with one agent share a session.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SessionScope {
    #[default]
    Context,
    Caller,
}

#[derive(Debug, PartialEq)]
pub enum ToolTransport {
    Stdio(StdioCommand),
    Http(Endpoint),
}

#[derive(Debug, PartialEq)]
pub struct StdioCommand {
    pub name: String,
    pub arguments: Vec<String>,
    pub env: BTreeMap<String, EnvValue>,
    /// Relative to the directory of `warren.toml`.
    pub working_directory: PathBuf,
}

impl StdioCommand {
    pub fn iter_secrets(&self) -> impl Iterator<Item = &Secret> {
        self.env.values().filter_map(|value| if let EnvValue::Secret(secret) = value { Some(secret) } else { None })
    }
}

/// The value of an environment variable: plain text, or a secret that is redacted from tool results and logs.
#[derive(Debug, PartialEq)]
pub enum EnvValue {
    Text(String),
    Secret(Secret),
}

impl<'de> Deserialize<'de> for EnvValue {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match toml::Value::deserialize(deserializer)? {
            toml::Value::String(text) => Ok(Self::Text(text)),
            table @ toml::Value::Table(_) => {
                table.try_into().map(Self::Secret).map_err(|error| D::Error::custom(error.message()))
            }
            other => Ok(Self::Text(other.to_string())),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ToolTable {
    command: Option<Vec<String>>,
    env: Option<BTreeMap<String, EnvValue>>,
    folder: Option<PathBuf>,
    url: Option<String>,
    key: Option<Secret>,
    header: Option<String>,
    timeout: Option<ConfigDuration>,
    idle: Option<ConfigDuration>,
    sessions: Option<NonZeroUsize>,
    #[serde(default)]
    session_per: SessionScope,
}

impl TryFrom<ToolTable> for ToolServerConfig {
    type Error = String;

    fn try_from(table: ToolTable) -> Result<Self, String> {
        // Each stdio session is a process, possibly a browser, that competes with the sandboxes for memory.
        const DEFAULT_STDIO_SESSIONS: NonZeroUsize = NonZeroUsize::new(8).unwrap();
        const DEFAULT_HTTP_SESSIONS: NonZeroUsize = NonZeroUsize::new(256).unwrap();

        let (transport, default_sessions) = match (table.command.as_deref(), &table.url) {
            (Some(_), None) if table.key.is_some() || table.header.is_some() => {
                return Err("`key` and `header` require `url`; pass secrets to a `command` in `env`".into());
            }
            (Some([name, arguments @ ..]), None) => {
                let command = StdioCommand {
                    name: name.clone(),
                    arguments: arguments.into(),
                    env: table.env.unwrap_or_default(),
                    working_directory: table.folder.unwrap_or_default(),
                };
                (ToolTransport::Stdio(command), DEFAULT_STDIO_SESSIONS)
            }
            (None, Some(_)) if table.env.is_some() || table.folder.is_some() => {
                return Err("`env` and `folder` require `command`".into());
            }
            (None, Some(url)) => {
                (ToolTransport::Http(Endpoint::new(url, table.key, table.header.as_deref())?), DEFAULT_HTTP_SESSIONS)
            }
            _ => return Err("give either `command`, such as [\"npx\", \"some-mcp-server\"], or `url`".into()),
        };
        Ok(Self {
            transport,
            timeout: table.timeout.unwrap_or(ConfigDuration::from_secs(60)),
            idle: table.idle.unwrap_or(ConfigDuration::from_secs(10 * 60)),
            sessions: table.sessions.unwrap_or(default_sessions),
            session_per: table.session_per,
        })
    }
}
