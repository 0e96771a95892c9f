//! Delegation within a tenant.

use serde_json::{Value, json};
use warren_tests::{
    Client, Host, Setup, address_to_task, assert_op_error, build_ops_message, get_op_results, get_state, run_op,
    try_run_op,
};

use super::{LONG_WAIT_MS, build_send_op, set_field, wait_for_tasks};

const CONFIG: &str = r#"
[tenants.default]
keys.alice = { env = "ALICE", scopes = ["travel"] }
keys.bob = { env = "BOB" }

[tenants.default.agents.probe]
agents = ["worker", "reverse", "guarded", "absent"]

[tenants.default.agents.worker]
plugin = "probe.wasm"
agents = ["worker"]

[tenants.default.agents.guarded]
plugin = "probe.wasm"
card.skills = [{ id = "probe", scopes = ["travel"] }]
"#;

const ALICE: &str = "alice-0123456789abcdef";
const BOB: &str = "bob-0123456789abcdef";

async fn start_host() -> (Host, Client, Client) {
    let setup = Setup::new(&["probe", "reverse", "echo"]).config(CONFIG);
    let host = setup.env("ALICE", ALICE).env("BOB", BOB).start().await;
    let alice = host.create_agent_client("probe").bearer(ALICE);
    let bob = host.create_agent_client("probe").bearer(BOB);
    (host, alice, bob)
}

fn build_hanging_ops() -> Value {
    json!([{ "op": "working" }, { "op": "sleep", "ms": LONG_WAIT_MS }])
}

fn build_input_required_delegation() -> Value {
    build_send_op("worker", json!([{ "op": "end", "state": "input-required", "text": "Which day?" }]))
}

#[tokio::test]
async fn only_granted_agents_are_listed_or_reachable() {
    let (host, alice, bob) = start_host().await;
    let peers = run_op(&alice, json!({ "op": "agents" })).await;
    let addresses: Vec<_> = peers.as_array().unwrap().iter().map(|peer| &peer["address"]).collect();
    assert_eq!(addresses, ["worker", "reverse", "guarded"]);
    assert_eq!(peers[1]["skills"], json!(["reverse-text"]));
    assert_eq!(peers[1]["card"]["skills"][0]["id"], "reverse-text");
    assert_eq!(run_op(&bob, json!({ "op": "agents" })).await[2]["skills"], json!([]));

    let build_text_op = |address: &str| json!({ "op": "send", "address": address, "text": "abc" });
    assert_eq!(run_op(&alice, build_text_op("reverse")).await["text"], "cba");
    let config_hint = r#"add `agents = ["echo"]` under [tenants.default.agents.probe]"#;
    assert_op_error(&try_run_op(&alice, build_text_op("echo")).await, "denied", config_hint);
    assert_op_error(&try_run_op(&alice, build_text_op(&host.url)).await, "denied", &host.url);
    assert_op_error(&try_run_op(&alice, build_text_op("absent")).await, "not-found", "absent");
    assert_op_error(
        &try_run_op(&alice, set_field(build_text_op("reverse"), "skill", "nonsense")).await,
        "invalid",
        "nonsense",
    );
    assert_op_error(&try_run_op(&alice, json!({ "op": "send", "address": "reverse" })).await, "invalid", "one part");

    let ungranted_client = host.create_agent_client("guarded").bearer(ALICE);
    assert_eq!(run_op(&ungranted_client, json!({ "op": "agents" })).await, json!([]));
    assert_op_error(&try_run_op(&ungranted_client, build_text_op("reverse")).await, "denied", "agents.guarded");
    // A child has its own grants, not its parent's.
    assert_op_error(
        &get_op_results(&run_op(&alice, build_send_op("worker", json!([build_text_op("reverse")]))).await)[0],
        "denied",
        "agents.worker",
    );
}

#[tokio::test]
async fn identity_scopes_and_context_propagate_to_descendants() {
    let (host, alice, bob) = start_host().await;
    let parent = alice
        .send_message(build_ops_message(json!([build_send_op(
            "worker",
            json!([build_send_op("worker", json!([{ "op": "task" }]))])
        )])))
        .await;
    let grandchild = &get_op_results(&get_op_results(&get_op_results(&parent)[0]["ok"])[0]["ok"])[0]["ok"];
    assert_eq!((&grandchild["caller"], &grandchild["scopes"]), (&json!("alice"), &json!(["travel"])));
    assert_eq!(grandchild["contextId"], parent["contextId"]);
    assert_eq!(get_state(&host.create_client("").bearer(ALICE).get_task(grandchild).await), "completed");
    assert_eq!(host.create_client("").bearer(BOB).try_get_task(grandchild).await.unwrap_err().reason, "TASK_NOT_FOUND");

    let guarded_op = build_send_op("guarded", json!([{ "op": "task" }]));
    assert_eq!(run_op(&alice, guarded_op.clone()).await["state"], "completed");
    assert_op_error(&try_run_op(&bob, guarded_op).await, "denied", "travel");
}

#[tokio::test]
async fn progress_events_are_ordered_and_accumulate_into_the_report() {
    let (_host, alice, _) = start_host().await;
    let ops = json!([
        { "op": "working", "text": "looking" },
        { "op": "stream", "chunks": ["a", "b", "c"] },
        { "op": "end", "state": "failed", "text": "no luck" },
    ]);
    let report = run_op(&alice, build_send_op("worker", ops.clone())).await;
    let get_update_text =
        |update: &Value| update["text"].as_str().or(update["artifact"]["parts"][0]["text"].as_str()).map(String::from);
    let update_texts: Vec<_> = report["updates"].as_array().unwrap().iter().filter_map(get_update_text).collect();
    assert_eq!(update_texts, ["looking", "a", "b", "c", "no luck"]);
    for report in [report, run_op(&alice, set_field(build_send_op("worker", ops), "then", "wait")).await] {
        assert_eq!((&report["state"], &report["text"]), (&json!("failed"), &json!("abc")));
    }

    let reply = run_op(&alice, build_send_op("worker", json!([{ "op": "end", "state": "reply", "text": "hi" }]))).await;
    assert_eq!((&reply["state"], &reply["text"]), (&json!("completed"), &json!("hi")));
}

#[tokio::test]
async fn children_run_concurrently() {
    let (host, alice, _) = start_host().await;
    let receive_op = build_send_op("worker", json!([{ "op": "working" }, { "op": "receive", "waitMs": LONG_WAIT_MS }]));
    let parent = alice
        .start_task(build_ops_message(json!([{ "op": "send-all", "calls": [receive_op, receive_op, receive_op] }])))
        .await;
    let worker = host.create_agent_client("worker").bearer(ALICE);
    let mut released_ids = Vec::new();
    for child in wait_for_tasks(&worker, "working", 3).await {
        released_ids.push(
            worker.send_message(address_to_task(&child, warren_tests::build_text_message("go"))).await["id"].clone(),
        );
    }
    let batch_result = get_op_results(&alice.wait_for_state(&parent, "completed").await).remove(0);
    let reports = batch_result["ok"]["reports"].as_array().unwrap();
    assert_eq!(reports.len(), 3);
    assert!(
        reports.iter().all(|report| report["state"] == "completed" && released_ids.contains(&report["taskId"])),
        "{batch_result}"
    );
}

#[tokio::test]
async fn input_required_child_is_continued_only_by_the_same_caller() {
    let (mut host, alice, _) = start_host().await;
    let question_report = run_op(&alice, build_input_required_delegation()).await;
    assert_eq!((&question_report["state"], &question_report["text"]), (&json!("input-required"), &json!("Which day?")));
    host.restart().await;
    let alice = host.create_agent_client("probe").bearer(ALICE);
    let bob = host.create_agent_client("probe").bearer(BOB);

    let answer_op = json!({ "op": "send", "address": "worker", "taskId": question_report["taskId"], "text": "Monday" });
    let cancel_op = json!({ "op": "cancel-task", "address": "worker", "taskId": question_report["taskId"] });
    for op in [&answer_op, &cancel_op] {
        assert_op_error(&try_run_op(&bob, op.clone()).await, "not-found", "Task not found");
        assert_op_error(
            &try_run_op(&alice, set_field(op.clone(), "address", "reverse")).await,
            "not-found",
            "Task not found",
        );
    }
    let answer_report = run_op(&alice, answer_op).await;
    assert_eq!((&answer_report["state"], &answer_report["taskId"]), (&json!("completed"), &question_report["taskId"]));
    assert_eq!(get_op_results(&answer_report)[0]["ok"]["text"], "Monday");
    assert_op_error(&try_run_op(&alice, cancel_op).await, "invalid", "already completed");
}

#[tokio::test]
async fn a_guest_cancels_running_and_waiting_children() {
    let (host, alice, _) = start_host().await;
    let worker = host.create_agent_client("worker").bearer(ALICE);
    for child in [build_send_op("worker", build_hanging_ops()), build_input_required_delegation()] {
        let report = run_op(&alice, set_field(child, "then", "cancel")).await;
        assert_eq!(report["state"], "canceled");
        assert_eq!(get_state(&worker.get_task(&json!({ "id": report["taskId"] })).await), "canceled");
    }
    let id = run_op(&alice, build_input_required_delegation()).await["taskId"].take();
    run_op(&alice, json!({ "op": "cancel-task", "address": "worker", "taskId": id })).await;
    assert_eq!(get_state(&worker.get_task(&json!({ "id": id })).await), "canceled");
}

#[tokio::test]
async fn canceling_a_child_succeeds_if_it_races_with_input_required_or_is_repeated() {
    let (_host, alice, _) = start_host().await;
    // `flush` delivers the first update, so the parent cancels while the child's final status is being committed.
    let child_ops = json!([{ "op": "flush" }, { "op": "end", "state": "input-required", "text": "Which day?" }]);
    for _ in 0..20 {
        let report = run_op(&alice, set_field(build_send_op("worker", child_ops.clone()), "then", "cancel")).await;
        assert_eq!(report["state"], "canceled");
        run_op(&alice, json!({ "op": "cancel-task", "address": "worker", "taskId": report["taskId"] })).await;
    }
    let completed_report = run_op(&alice, build_send_op("worker", json!([{ "op": "clock" }]))).await;
    let cancel_op = json!({ "op": "cancel-task", "address": "worker", "taskId": completed_report["taskId"] });
    assert_op_error(&try_run_op(&alice, cancel_op).await, "invalid", "already completed");
}

#[tokio::test]
async fn cancel_propagates_to_running_and_waiting_descendants() {
    let (host, alice, _) = start_host().await;
    let worker = host.create_agent_client("worker").bearer(ALICE);
    let parent = alice
        .start_task(build_ops_message(json!([
            build_input_required_delegation(),
            build_send_op("worker", json!([build_send_op("worker", build_hanging_ops())]))
        ])))
        .await;
    wait_for_tasks(&worker, "working", 2).await;
    alice.cancel_task(&parent).await.unwrap();
    wait_for_tasks(&worker, "canceled", 3).await;
}

#[tokio::test]
async fn children_are_canceled_when_the_parent_turn_ends() {
    let (host, alice, _) = start_host().await;
    let worker = host.create_agent_client("worker").bearer(ALICE);
    let parent = alice
        .send_message(build_ops_message(json!([set_field(
            build_send_op("worker", build_hanging_ops()),
            "then",
            "leave"
        )])))
        .await;
    assert_eq!(get_state(&parent), "completed");
    wait_for_tasks(&worker, "canceled", 1).await;

    // The second call fails immediately, while the first child has emitted nothing and is not yet persisted.
    let silent_op = build_send_op("worker", json!([{ "op": "sleep", "ms": LONG_WAIT_MS }]));
    let error_result = try_run_op(
        &alice,
        json!({ "op": "send-all", "calls": [silent_op, build_send_op("echo", build_hanging_ops())] }),
    )
    .await;
    assert_op_error(&error_result, "denied", "echo");
    wait_for_tasks(&worker, "canceled", 2).await;
}
