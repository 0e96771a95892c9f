//! Runs ops in a `probe` guest.

use serde_json::{Value, json};

use crate::{
    client::Client,
    message::{build_message, get_state},
};

/// Builds a message that makes a probe run the array `ops`.
pub fn build_ops_message(ops: Value) -> Value {
    build_message(ops.as_array().expect("a list of ops").iter().map(|op| json!({ "data": op })).collect())
}

/// Returns each op's result, `{"ok": …}` or `{"error": …}`, from a probe's task or delegation report.
pub fn get_op_results(task: &Value) -> Vec<Value> {
    let artifacts = task["artifacts"].as_array().unwrap_or_else(|| panic!("no results in {task}"));
    let results = artifacts.iter().filter(|artifact| artifact["name"] == "result");
    results.map(|artifact| artifact["parts"][0]["data"].clone()).collect()
}

/// Runs `ops` in one turn, which must complete.
pub async fn try_run_ops(client: &Client, context: Option<&str>, ops: &[Value]) -> Vec<Value> {
    let mut message = build_ops_message(ops.into());
    if let Some(context) = context {
        message["contextId"] = context.into();
    }
    // Without an explicit skill, a word in an op could route the message to the probe's other skill.
    message["metadata"] = json!({ "skill": "probe" });
    let task = client.send_message(message).await;
    assert_eq!(get_state(&task), "completed", "{task}");
    get_op_results(&task)
}

pub async fn try_run_op(client: &Client, op: Value) -> Value {
    try_run_ops(client, None, &[op]).await.remove(0)
}

/// Runs `op`, which must succeed, and returns its value.
pub async fn run_op(client: &Client, op: Value) -> Value {
    let result = try_run_op(client, op).await;
    result.get("ok").unwrap_or_else(|| panic!("the op failed: {result}")).clone()
}

#[track_caller]
pub fn assert_op_error(result: &Value, code: &str, fragment: &str) {
    let error = &result["error"];
    let message = result["error"]["message"].as_str();
    assert!(error["code"] == code && message.is_some_and(|message| message.contains(fragment)), "{result}");
}
