//! `/mcp`, where every skill is a tool.

mod official_client;
mod plain_http;

use serde_json::{Value, json};
use warren_tests::{Host, Setup};

const ALICE: &str = "alice-0123456789abcdef";
const BOB: &str = "bob-0123456789abcdef";

const CONFIG: &str = r#"
server.max_body = "64KiB"

[tenants.default]
keys.alice = { env = "ALICE", scopes = ["admin"] }
keys.bob = { env = "BOB" }

[tenants.default.agents.mirror]
plugin = "reverse.wasm"
card.skills = [{ id = "reverse-text" }, { id = "turn round" }, { id = "turn.round" }, { id = "secret", scopes = ["admin"] }]
"#;

async fn start_host() -> Host {
    Setup::new(&["probe", "reverse", "echo", "ticker"]).config(CONFIG).env("ALICE", ALICE).env("BOB", BOB).start().await
}

/// Builds tool arguments that make `probe` run `ops`.
fn build_probe_arguments(ops: Value) -> Value {
    json!({ "files": ops.as_array().unwrap().iter().map(|op| json!({ "data": op })).collect::<Value>() })
}
