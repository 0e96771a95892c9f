//! Outbound services that plugins use through the host: HTTP, models and tools. Also embedding-based routing.

mod assistant;
mod embedding_routing;
mod http;
mod mcp_servers;
mod models;
mod proxy;
pub mod secrets;
pub mod stub;
mod tools;

use serde_json::Value;
use warren_tests::{Host, Setup, try_run_op};

/// Configures the agent `probe` with `grants`, which may be followed by other TOML tables.
fn create_probe_setup(grants: &str) -> Setup {
    Setup::new(&["probe"]).config(&format!("[tenants.default.agents.probe]\n{grants}"))
}

async fn run_probe_op(host: &Host, op: Value) -> Value {
    try_run_op(&host.create_agent_client("probe"), op).await
}
