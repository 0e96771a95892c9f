//! Agents that delegate to other agents, and agents that MCP clients call as tools.

mod bindings;
mod discovery;
mod limits;
mod local;
mod malformed;
mod mcp;
mod remote;
pub mod support;

use std::ffi::OsStr;

use serde_json::{Value, json};
use tokio::process::Command;
use warren_tests::{ChildProcess, Client, get_state, get_workspace_root, wait_until};

const LONG_WAIT_MS: u32 = 600_000;

/// Builds the op that makes the probe at `address` run `ops`.
fn build_send_op(address: &str, ops: Value) -> Value {
    json!({ "op": "send", "address": address, "skill": "probe", "data": ops })
}

fn set_field(mut op: Value, key: &str, value: impl Into<Value>) -> Value {
    op[key] = value.into();
    op
}

/// Waits until exactly `count` of the caller's tasks are in `expected_state`, and returns them.
async fn wait_for_tasks(client: &Client, expected_state: &str, count: usize) -> Vec<Value> {
    wait_until(&format!("{count} tasks are {expected_state}"), async || {
        let page = client.call_method("ListTasks", json!({ "pageSize": 100 })).await.unwrap();
        let mut tasks = page["tasks"].as_array().unwrap().clone();
        tasks.retain(|task| get_state(task) == expected_state);
        (tasks.len() == count).then_some(tasks)
    })
    .await
}

/// Starts `script` from the `peers` directory.
fn start_peer(interpreter: impl AsRef<OsStr>, script: &str, arguments: &[&str]) -> ChildProcess {
    let script = get_workspace_root().join("tests/scenarios/delegation/peers").join(script);
    ChildProcess::start(Command::new(interpreter).arg(script).args(arguments))
}
