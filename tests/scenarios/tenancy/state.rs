//! The `state` import.

use serde_json::{Value, json};
use warren_tests::{Host, Setup, build_ops_message, get_op_results, run_op, try_run_op, wait_until};

use super::{format_hashed_key, get_column};

fn get_op_values(task: &Value) -> Value {
    get_column(&get_op_results(task).into(), "ok").into_iter().cloned().collect()
}

#[tokio::test]
async fn keys_are_set_swapped_listed_and_deleted() {
    let host = Host::start_with_plugins(&["probe"]).await;
    for scope in ["agent", "context"] {
        let steps = [
            (json!({ "op": "state-get", "key": "a" }), json!(null)),
            (json!({ "op": "state-swap", "key": "a", "expected": "", "value": "0" }), json!(false)),
            (json!({ "op": "state-swap", "key": "a", "value": "" }), json!(true)),
            (json!({ "op": "state-get", "key": "a" }), json!("")),
            (json!({ "op": "state-swap", "key": "a", "value": "1" }), json!(false)),
            (json!({ "op": "state-swap", "key": "a", "expected": "", "value": "2" }), json!(true)),
            (json!({ "op": "state-set", "key": "a%_\0é", "value": "3" }), json!(null)),
            (json!({ "op": "state-set", "key": "A", "value": "4" }), json!(null)),
            (json!({ "op": "state-set", "key": "ab", "value": "5" }), json!(null)),
            (json!({ "op": "state-keys" }), json!(["A", "a", "a%_\0é", "ab"])),
            (json!({ "op": "state-keys", "prefix": "a%" }), json!(["a%_\0é"])),
            (json!({ "op": "state-page", "prefix": "a", "after": "a" }), json!(["a%_\0é", "ab"])),
            (json!({ "op": "state-swap", "key": "a", "expected": "2" }), json!(true)),
            (json!({ "op": "state-set", "key": "ab" }), json!(null)),
            (json!({ "op": "state-keys", "prefix": "a" }), json!(["a%_\0é"])),
        ];
        let (mut op_list, expected): (Vec<_>, Vec<_>) =
            steps.into_iter().map(|(op, ok)| (op, json!({ "ok": ok }))).unzip();
        op_list.iter_mut().for_each(|op| op["scope"] = scope.into());
        assert_eq!(
            get_op_results(&host.create_client("").send_message(build_ops_message(op_list.into())).await),
            expected,
            "{scope}"
        );
    }
}

#[tokio::test]
async fn compare_and_swap_loses_no_update_under_contention() {
    let host = Host::start_with_plugins(&["probe"]).await;
    let client = host.create_client("");
    let send_increments =
        || client.send_message(build_ops_message(vec![json!({ "op": "state-increment", "key": "n" }); 5].into()));
    let tasks = futures::future::join_all((0..16).map(|_| send_increments())).await;
    let mut counts: Vec<_> =
        tasks.iter().flat_map(get_op_results).map(|result| result["ok"].as_u64().unwrap()).collect();
    counts.sort_unstable();
    assert_eq!(counts, Vec::from_iter(1..=80));
}

#[tokio::test]
async fn state_is_isolated_by_tenant_agent_caller_and_context() {
    let keys = format!("keys = {{ alice = {}, bob = {} }}", format_hashed_key("a"), format_hashed_key("b"));
    let config = format!("[tenants.acme]\n{keys}\nagents.twin.plugin = \"probe.wasm\"\n[tenants.globex]\n{keys}");
    let host = Setup::new(&["acme/probe", "globex/probe"]).config(&config).start().await;
    let run_in_both_scopes = async |base: &str, key: &str, context: &str, op: &str| {
        let scoped_ops =
            ["agent", "context"].map(|scope| json!({ "op": op, "scope": scope, "key": "k", "value": scope }));
        let mut message = build_ops_message(json!(scoped_ops));
        message["contextId"] = context.into();
        get_op_values(&host.create_client(&format!("/tenants/{base}")).bearer(key).send_message(message).await)
    };
    run_in_both_scopes("acme/agents/probe", "a", "one", "state-set").await;
    for (base, key, context, expected) in [
        ("acme/agents/probe", "a", "one", json!(["agent", "context"])),
        ("acme/agents/probe", "a", "two", json!(["agent", null])),
        ("acme/agents/probe", "b", "one", json!(["agent", null])),
        ("acme/agents/twin", "a", "one", json!([null, null])),
        ("globex/agents/probe", "a", "one", json!([null, null])),
    ] {
        assert_eq!(run_in_both_scopes(base, key, context, "state-get").await, expected, "{base} {key} {context}");
        let expected_keys =
            expected.as_array().unwrap().iter().map(|value| if value.is_null() { json!([]) } else { json!(["k"]) });
        assert_eq!(run_in_both_scopes(base, key, context, "state-keys").await, Value::from_iter(expected_keys));
    }
}

#[tokio::test]
async fn acknowledged_write_survives_a_kill_during_the_turn() {
    let mut host = Host::start_with_plugins(&["probe"]).await;
    let steps = json!([{ "op": "state-increment", "key": "n" }, { "op": "working" }, { "op": "sleep", "ms": 800_000 }]);
    let task = host.create_client("").start_task(build_ops_message(steps)).await;
    host.create_client("").wait_for_state(&task, "working").await;
    host.restart().await;
    // The turn restarts from the beginning, and increments the stored value again.
    let poll_count =
        async || (run_op(&host.create_client(""), json!({ "op": "state-get", "key": "n" })).await == "2").then_some(());
    wait_until("the count is two", poll_count).await;
}

#[tokio::test]
async fn oversized_keys_and_values_are_rejected() {
    let host = Host::start_with_plugins(&["probe"]).await;
    let set_state = async |key_length: usize, value_length: usize| {
        try_run_op(
            &host.create_client(""),
            json!({ "op": "state-set", "key": "k".repeat(key_length), "value": "v".repeat(value_length) }),
        )
        .await
    };
    assert_eq!(set_state(512, 1).await, json!({ "ok": null }));
    assert_eq!(set_state(513, 1).await["error"]["code"], "limit");
    assert_eq!(set_state(1, (4 << 20) + 1).await["error"]["code"], "limit");
}
