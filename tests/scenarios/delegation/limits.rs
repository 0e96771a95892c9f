//! Delegation limits: cycles, depth, fan-out, budget, output and deadline.

use serde_json::{Value, json};
use warren_tests::{
    Host, Setup, address_to_task, assert_op_error, build_ops_message, get_op_results, get_state, get_status_text,
    run_op, try_run_op, wait_until,
};

use super::{LONG_WAIT_MS, build_send_op, set_field, wait_for_tasks};

/// `ping` and `pong` may call each other. `extra_config` is appended to `ping`'s table.
async fn start_host(extra_config: &str) -> Host {
    let config = format!(
        "[tenants.default]
         quota.running = 1
         agents.pong = {{ plugin = 'probe.wasm', agents = ['ping'] }}
         [tenants.default.agents.ping]
         plugin = 'probe.wasm'
         agents = ['pong', 'ping']
         {extra_config}"
    );
    Setup::new(&["probe"]).config(&config).start().await
}

fn build_noop_delegation() -> Value {
    build_send_op("pong", json!([{ "op": "end", "state": "completed" }]))
}

/// Builds `depth` nested delegations that alternate between `addresses`.
pub fn build_delegation_chain(depth: usize, addresses: [&str; 2]) -> Value {
    (0..depth).rev().fold(json!({ "op": "counter" }), |op, level| {
        set_field(build_send_op(addresses[level % 2], json!([op])), "then", "wait")
    })
}

/// Returns the result of the innermost op, and its delegation depth.
pub fn get_innermost_result(mut result: Value) -> (Value, usize) {
    let mut depth = 0;
    while result["ok"].is_object() {
        result = get_op_results(&result["ok"]).remove(0);
        depth += 1;
    }
    (result, depth)
}

#[tokio::test]
async fn a_cycle_ends_at_the_depth_limit_without_starving_for_sandboxes() {
    let host = start_host("").await;
    let ping = host.create_agent_client("ping");
    assert_eq!(
        get_innermost_result(try_run_op(&ping, build_delegation_chain(8, ["pong", "ping"])).await),
        (json!({ "ok": 1 }), 8)
    );
    let (error_result, depth) =
        get_innermost_result(try_run_op(&ping, build_delegation_chain(12, ["pong", "ping"])).await);
    assert_eq!(depth, 8);
    assert_op_error(&error_result, "limit", "a delegation cycle exceeded the depth limit of 8");
    assert_op_error(&error_result, "limit", "ping -> pong -> ping -> pong");
}

#[tokio::test]
async fn a_task_cannot_wait_for_itself() {
    let host = start_host("").await;
    let ping = host.create_agent_client("ping");
    let task = ping.send_message(build_ops_message(json!([{ "op": "end", "state": "input-required" }]))).await;
    let send_to_parent = json!({ "op": "send", "address": "ping", "taskId": task["id"], "text": "hello" });
    let turn_results = get_op_results(
        &ping
            .send_message(address_to_task(
                &task,
                build_ops_message(json!([send_to_parent, build_send_op("pong", json!([send_to_parent]))])),
            ))
            .await,
    );
    assert_op_error(&turn_results[0], "invalid", "cycle");
    assert_op_error(&get_op_results(&turn_results[1]["ok"])[0], "invalid", "cycle");
}

#[tokio::test]
async fn cancel_handler_cannot_start_a_delegation() {
    let host = start_host("").await;
    let ping = host.create_agent_client("ping");
    let on_cancel = json!({ "op": "checkpoint", "state": build_noop_delegation().to_string() });
    let task =
        ping.send_message(build_ops_message(json!([on_cancel, { "op": "end", "state": "input-required" }]))).await;
    ping.cancel_task(&task).await.unwrap();
    let read_op = json!({ "op": "state-get", "key": format!("canceled/{}", task["id"].as_str().unwrap()) });
    let stored_error = wait_until("the cancel handler has run", async || {
        run_op(&ping, read_op.clone()).await.as_str().map(String::from)
    });
    let stored_error = stored_error.await;
    assert!(stored_error.contains("not send to them"), "{stored_error}");
}

#[tokio::test]
async fn delegation_tree_shares_one_budget() {
    let host = start_host("").await;
    let build_batch = |address| json!({ "op": "send-all", "calls": vec![set_field(build_noop_delegation(), "address", address); 31] });
    // Each branch uses 32 of the budget of 256 delegations.
    let mut ops = vec![set_field(build_send_op("pong", json!([build_batch("ping")])), "then", "wait"); 8];
    ops.push(build_noop_delegation());
    let mut root_results =
        get_op_results(&host.create_agent_client("ping").send_message(build_ops_message(ops.into())).await);
    assert_op_error(&root_results.pop().unwrap(), "limit", "the budget of 256 delegations");
    assert!(root_results.iter().all(|branch| get_op_results(&branch["ok"])[0]["ok"]["order"].is_array()));
    assert_eq!(run_op(&host.create_agent_client("ping"), build_noop_delegation()).await["state"], "completed");
}

#[tokio::test]
async fn fan_out_is_bounded() {
    let host = start_host("").await;
    let sleep_op = build_send_op("pong", json!([{ "op": "sleep", "ms": LONG_WAIT_MS }]));
    let error_result =
        try_run_op(&host.create_agent_client("ping"), json!({ "op": "send-all", "calls": vec![sleep_op; 33] })).await;
    assert_op_error(&error_result, "limit", "32 concurrent delegations");
    wait_for_tasks(&host.create_agent_client("pong"), "canceled", 32).await;
}

#[tokio::test]
async fn agent_limits_apply_to_its_descendants() {
    let host = start_host("limits = { depth = 3, fan_out = 2, delegations = 4 }").await;
    let ping = host.create_agent_client("ping");
    let pong = host.create_agent_client("pong");
    let (error_result, depth) =
        get_innermost_result(try_run_op(&ping, build_delegation_chain(5, ["pong", "ping"])).await);
    assert_eq!(depth, 3);
    assert_op_error(&error_result, "limit", "of 3 (limits.depth)");

    let sleep_op = build_send_op("pong", json!([{ "op": "sleep", "ms": LONG_WAIT_MS }]));
    let error_result = try_run_op(&ping, json!({ "op": "send-all", "calls": vec![sleep_op; 3] })).await;
    assert_op_error(&error_result, "limit", "2 concurrent delegations (limits.fan_out)");

    // The budget applies to `ping`'s turn, regardless of what its ancestors used.
    let mut ops = vec![set_field(build_noop_delegation(), "address", "ping"); 5];
    ops.push(set_field(build_send_op("ping", vec![build_noop_delegation(); 5].into()), "then", "wait"));
    let mut ping_results =
        get_op_results(&get_op_results(&pong.send_message(build_ops_message(ops.into())).await)[5]["ok"]);
    assert_op_error(&ping_results.pop().unwrap(), "limit", "the budget of 4 delegations, which a turn of ping");
    assert!(ping_results.iter().all(|result| result["ok"]["state"] == "completed"), "{ping_results:?}");
}

#[tokio::test]
async fn child_over_the_output_limit_is_canceled_and_its_permits_are_released() {
    let host = start_host("limits.output = '64KiB'").await;
    let emit_op = json!({ "op": "emit", "text": "x".repeat(20_000) });
    let oversized_op =
        build_send_op("pong", json!([emit_op, emit_op, { "op": "working" }, { "op": "sleep", "ms": LONG_WAIT_MS }]));
    // Two of these requests exceed limits.output unless the first releases its bytes.
    let small_op = build_send_op("pong", json!([{ "op": "log", "level": "debug", "text": "x".repeat(40_000) }]));
    let turn_results = get_op_results(
        &host
            .create_agent_client("ping")
            .send_message(build_ops_message(json!([oversized_op, small_op, small_op])))
            .await,
    );
    assert_op_error(&turn_results[0], "limit", "limits.output");
    assert!(turn_results[1..].iter().all(|result| result["ok"]["state"] == "completed"), "{turn_results:?}");
    wait_for_tasks(&host.create_agent_client("pong"), "canceled", 1).await;
}

#[tokio::test]
async fn child_inherits_the_parent_deadline() {
    let host = start_host("limits.turn = '3s'").await;
    let ops = json!([build_send_op("pong", json!([{ "op": "sleep", "ms": LONG_WAIT_MS }])), { "op": "sleep", "ms": LONG_WAIT_MS }]);
    let parent = host.create_agent_client("ping").send_message(build_ops_message(ops)).await;
    assert_eq!(get_state(&parent), "failed");
    assert!(get_status_text(&parent).contains("limits.turn"), "{parent}");

    // The shared deadline races with the cancel that is sent when the parent fails.
    let pong = host.create_agent_client("pong");
    let query = json!({ "contextId": parent["contextId"] });
    let poll_child = async || {
        let page = pong.call_method("ListTasks", query.clone()).await.unwrap();
        let [child] = &page["tasks"].as_array().unwrap()[..] else { panic!("one child in {page}") };
        (!["submitted", "working"].contains(&&*get_state(child))).then(|| child.clone())
    };
    let child = wait_until("the child has ended", poll_child).await;
    assert!(get_state(&child) == "canceled" || get_status_text(&child).contains("limits.turn"), "{child}");
}
