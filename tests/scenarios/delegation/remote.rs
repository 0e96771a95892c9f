//! Delegation over A2A, to agents written with the official Python SDK and to another Warren.

use axum::response::IntoResponse as _;
use serde_json::{Value, json};
use warren_tests::{Setup, assert_op_error, build_ops_message, get_workspace_root, run_op, try_run_op, wait_until};

use super::{
    limits::{build_delegation_chain, get_innermost_result},
    set_field, start_peer,
    support::{build_result_response, start_host_with_peers, start_json_rpc_agent},
};
use crate::services::stub::build_chunked_body;

const ALICE: &str = "alice-0123456789abcdef";
const BOB: &str = "bob-0123456789abcdef";

async fn delegate_to_official_agent(sdk: &str, mode: &str, binding: &str, version: &str) {
    let interpreter = get_workspace_root().join("target/interop").join(sdk).join("bin/python");
    let mut agent = start_peer(interpreter, "agent.py", &[sdk, mode, binding, version]);
    let url = agent.read_line().await;
    let config = format!(
        "[tenants.default]
         keys = {{ alice.env = 'ALICE', bob.env = 'BOB' }}
         agents.probe.agents = [{{ url = '{url}', key.env = 'PEER' }}]"
    );
    let setup = Setup::new(&["probe"]).config(&config).env("ALICE", ALICE).env("BOB", BOB);
    let host = setup.env("PEER", "key-of-the-operator").start().await;
    let alice = host.create_agent_client("probe").bearer(ALICE);
    let bob = host.create_agent_client("probe").bearer(BOB);
    let build_send_op = |text: &str| json!({ "op": "send", "address": format!("{url}/"), "text": text });
    let format_outcome =
        |report: &Value| format!("{} {}", report["state"].as_str().unwrap(), report["text"].as_str().unwrap());

    let peers = run_op(&alice, json!({ "op": "agents" })).await;
    assert_eq!((&peers[0]["address"], &peers[0]["skills"]), (&json!(url), &json!(["greet"])));
    assert_eq!(peers[0]["card"]["supportedInterfaces"][0]["protocolBinding"], binding);

    let greeting_report = run_op(&alice, build_send_op("Zoë")).await;
    assert_eq!(format_outcome(&greeting_report), "completed Hello, Zoë");
    assert!(
        mode != "streaming"
            || greeting_report["updates"].as_array().unwrap().iter().any(|update| update["text"] == "thinking")
    );
    assert_eq!(format_outcome(&run_op(&alice, build_send_op("reply")).await), "completed bare");
    let inspect_report = run_op(&alice, set_field(build_send_op("inspect"), "skill", "greet")).await;
    let tenant = if version == "0.3" { "" } else { "north" };
    assert_eq!(
        format_outcome(&inspect_report),
        format!("completed skill greet, tenant '{tenant}', version {version}, with the operator's key")
    );
    let data = json!({ "city": "Zoë", "days": [1.5, null, true] });
    let echo_report = run_op(&alice, set_field(build_send_op("echo"), "data", json!([data]))).await;
    assert_eq!(echo_report["artifacts"][0]["parts"][1]["data"], data, "{echo_report}");
    assert_eq!(format_outcome(&echo_report), "completed echo", "the status message repeats the artifact's text");

    let question_report = run_op(&alice, build_send_op("ask")).await;
    assert_eq!(format_outcome(&question_report), "input-required Who?");
    let answer_op = set_field(
        set_field(build_send_op("Ada"), "taskId", question_report["taskId"].clone()),
        "contextId",
        question_report["contextId"].clone(),
    );
    let build_cancel_op = |task: &Value| json!({ "op": "cancel-task", "address": url, "taskId": task["taskId"] });
    assert_op_error(&try_run_op(&bob, answer_op.clone()).await, "not-found", "for this caller");
    assert_op_error(&try_run_op(&bob, build_cancel_op(&question_report)).await, "not-found", "for this caller");
    let answer_report = run_op(&alice, answer_op.clone()).await;
    assert_eq!(format_outcome(&answer_report), "completed Hello, Ada");
    assert!(answer_report["updates"].as_array().unwrap().iter().all(|update| update["state"] != "input-required"));
    assert_op_error(&try_run_op(&alice, answer_op).await, "not-found", "for this caller");

    let question_report = run_op(&alice, build_send_op("ask")).await;
    run_op(&alice, build_cancel_op(&question_report)).await;
    assert_eq!(agent.read_line().await, "canceled");

    assert_eq!(run_op(&alice, set_field(build_send_op("hang"), "then", "cancel")).await["state"], "canceled");
    assert_eq!([agent.read_line().await, agent.read_line().await], ["hanging", "canceled"]);
    let parent = alice.start_task(build_ops_message(json!([build_send_op("hang")]))).await;
    assert_eq!(agent.read_line().await, "hanging");
    alice.cancel_task(&parent).await.unwrap();
    assert_eq!(agent.read_line().await, "canceled");
}

#[tokio::test]
async fn delegates_to_an_official_1_0_agent() {
    delegate_to_official_agent("py1", "streaming", "JSONRPC", "1.0").await;
}

#[tokio::test]
async fn delegates_to_an_official_0_3_agent() {
    delegate_to_official_agent("py03", "streaming", "JSONRPC", "0.3").await;
}

#[tokio::test]
async fn delegates_to_a_non_streaming_official_1_1_agent() {
    delegate_to_official_agent("py1", "polled", "JSONRPC", "1.1").await;
}

#[tokio::test]
async fn delegates_to_an_official_http_json_agent() {
    delegate_to_official_agent("py1", "streaming", "HTTP+JSON", "1.0").await;
}

#[tokio::test]
async fn delegates_to_a_non_streaming_official_http_json_agent() {
    delegate_to_official_agent("py1", "polled", "HTTP+JSON", "1.0").await;
}

#[tokio::test]
async fn delegates_to_an_official_0_3_http_json_agent() {
    delegate_to_official_agent("py03", "streaming", "HTTP+JSON", "0.3").await;
}

#[tokio::test]
async fn delegates_to_an_official_grpc_agent() {
    delegate_to_official_agent("py1", "streaming", "GRPC", "1.0").await;
}

#[tokio::test]
async fn delegates_to_a_non_streaming_official_grpc_agent() {
    delegate_to_official_agent("py1", "polled", "GRPC", "1.0").await;
}

#[tokio::test]
async fn delegates_to_an_official_0_3_grpc_agent() {
    delegate_to_official_agent("py1", "streaming", "GRPC", "0.3").await;
}

#[tokio::test]
async fn remote_cycle_ends_at_the_depth_limit() {
    let host = Setup::new(&["probe"]).start().await;
    let url = host.create_agent_client("probe").get_url();
    let unknown_url = host.create_agent_client("nobody").get_url();
    host.write_file("warren.toml", format!("tenants.default.agents.probe.agents = ['{unknown_url}', '{url}']"));
    let client = host.create_agent_client("probe");
    let poll_peer = async || run_op(&client, json!({ "op": "agents" })).await.get(0).cloned();
    assert_eq!(wait_until("the grant applies", poll_peer).await["address"], url);
    assert_op_error(
        &try_run_op(&client, build_delegation_chain(1, [&unknown_url, &unknown_url])).await,
        "not-found",
        "no agent card",
    );

    let (error_result, depth) =
        get_innermost_result(try_run_op(&client, build_delegation_chain(12, [&url, &url])).await);
    assert_eq!(depth, 8);
    assert_op_error(&error_result, "limit", "depth limit of 8");
}

#[tokio::test]
async fn polling_tolerates_transient_errors() {
    use axum::{Json, http::StatusCode};

    let agent = crate::services::stub::Stub::start(|request| {
        let build_task = |state| json!({ "id": "t", "contextId": "c", "status": { "state": state } });
        let build_reply = |result| Json(json!({ "jsonrpc": "2.0", "id": request.parse_json()["id"], "result": result })).into_response();
        let interface =
            json!({ "url": format!("http://{}/", request.get_header("host")), "protocolBinding": "JSONRPC", "protocolVersion": "1.0" });
        match request.index {
            0 => Json(json!({ "name": "Slow", "supportedInterfaces": [interface], "capabilities": {}, "skills": [] })).into_response(),
            1 => build_reply(json!({ "task": build_task("TASK_STATE_WORKING") })),
            2..6 => StatusCode::BAD_GATEWAY.into_response(),
            _ => build_reply(build_task("TASK_STATE_COMPLETED")),
        }
    })
    .await;
    let host = Setup::new(&["probe"])
        .config(&format!("tenants.default.agents.probe.agents = ['{}']", agent.url))
        .start()
        .await;
    let report =
        run_op(&host.create_agent_client("probe"), json!({ "op": "send", "address": agent.url, "text": "hi" })).await;
    assert_eq!((&report["state"], agent.get_requests().len()), (&json!("completed"), 7));
}

#[tokio::test]
async fn canceling_the_parent_cancels_a_blocking_follow_up() {
    let agent = start_json_rpc_agent("1.0", false, |request| {
        let body = request.parse_json();
        let build_task = |state| json!({ "id": "t", "contextId": "c", "status": { "state": state } });
        match (body["method"].as_str().unwrap(), body["params"]["message"]["taskId"].is_string()) {
            ("CancelTask", _) => build_result_response(build_task("TASK_STATE_CANCELED")),
            (_, true) => build_chunked_body(Vec::new(), true).into_response(),
            (_, false) => build_result_response(json!({ "task": build_task("TASK_STATE_INPUT_REQUIRED") })),
        }
    })
    .await;
    let host = start_host_with_peers(&[&agent.url]).await;
    let client = host.create_agent_client("probe");
    let send_op = json!({ "op": "send", "address": agent.url, "text": "hi" });
    assert_eq!(run_op(&client, send_op.clone()).await["state"], "input-required");
    let parent = client.start_task(build_ops_message(json!([set_field(send_op, "taskId", "t")]))).await;
    wait_until("the follow-up arrives", async || agent.get_requests().get(2).cloned()).await;
    client.cancel_task(&parent).await.unwrap();
    let request = wait_until("the peer is canceled", async || agent.get_requests().get(3).cloned()).await;
    assert_eq!(request.parse_json()["method"], "CancelTask");
}
