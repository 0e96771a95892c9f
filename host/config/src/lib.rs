//! The settings in `warren.toml`. Values are validated during deserialization, so that an error has a line number.

mod agent;
mod auth;
mod card;
mod card_overrides;
mod endpoint;
mod host_pattern;
mod limits;
mod manifest;
mod models;
mod name;
mod peers;
mod root;
mod routing;
mod secret;
mod server;
mod telemetry;
mod tools;
mod units;

pub use agent::{AgentConfig, InjectedSecret};
pub use auth::{ADMIN_TOKEN_FILE, ApiKey, KeyHash, Oidc, generate_key, is_loopback, read_key};
pub use card::{Card, Extension, Provider, Skill};
pub use card_overrides::CardOverrides;
pub use endpoint::{Credential, Endpoint};
pub use host_pattern::{HostMatcher, HostPattern};
pub use limits::{LimitOverrides, Limits, Quota};
pub use manifest::{Manifest, RequestedGrants};
pub use models::*;
pub use name::Name;
pub use peers::PeerGrant;
pub use root::{Config, DEFAULT_TENANT, TenantConfig};
pub use routing::*;
pub use secret::Secret;
pub use server::{MAX_STORABLE_PLUGIN_SIZE, ServerConfig, TlsConfig};
pub use telemetry::{Collector, LogFormat, SampleRate, TelemetryConfig};
pub use tools::{EnvValue, SessionScope, StdioCommand, ToolServerConfig, ToolTransport};
pub use units::{ConfigDuration, Rate, Size};
