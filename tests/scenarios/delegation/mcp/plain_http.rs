//! `/mcp` as plain HTTP.

use reqwest::Method;
use serde_json::{Value, json};
use warren_tests::Client;

use super::{ALICE, BOB, build_probe_arguments, start_host};
use crate::delegation::{LONG_WAIT_MS, wait_for_tasks};

async fn post_mcp(client: &Client, body: impl ToString) -> (u16, String) {
    let response = client.build_request(Method::POST, "/mcp").body(body.to_string()).send().await.unwrap();
    (response.status().as_u16(), response.text().await.unwrap())
}

fn build_rpc_request(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params })
}

#[tokio::test]
async fn requests_are_stateless_authenticated_and_validated() {
    let host = start_host().await;
    let alice = host.create_client("").bearer(ALICE);
    let list_request = build_rpc_request("tools/list", json!({}));
    let stateless_client = alice.clone().header("mcp-protocol-version", "2026-07-28");
    let build_echo_call = |arguments: &str| {
        format!(
            r#"{{"jsonrpc":"2.0","id":"a","method":"tools/call","params":{{"name":"echo","arguments":{arguments}}}}}"#
        )
    };
    for (client, body, status, fragment) in [
        (&alice, list_request.to_string(), 200, r#""name":"secret""#),
        (&alice, format!("\u{feff}{list_request:#}\r\n"), 200, "tick"),
        (&host.create_agent_client("reverse").bearer(BOB), list_request.to_string(), 200, r#""name":"reverse-text""#),
        (&alice, build_echo_call(r#"{"data":{"n":9007199254740993}}"#), 200, r#""data":[{"n":9007199254740993}]"#),
        (
            &alice,
            build_rpc_request("initialize", json!({ "protocolVersion": "2025-06-18" })).to_string(),
            200,
            "2025-06-18",
        ),
        (
            &alice,
            build_rpc_request("initialize", json!({ "protocolVersion": "1999-01-01" })).to_string(),
            200,
            "2025-11-25",
        ),
        (&alice, r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#.into(), 202, ""),
        (&alice, build_rpc_request("prompts/list", json!({})).to_string(), 200, "-32601"),
        (&alice, "{".into(), 400, "-32700"),
        (&alice, format!("[{list_request}]"), 400, "-32600"),
        (&alice, build_echo_call(&json!({ "message": "x".repeat(70_000) }).to_string()), 413, "limit"),
        (&host.create_client(""), list_request.to_string(), 401, "UNAUTHENTICATED"),
        (&host.create_agent_client("nobody").bearer(ALICE), list_request.to_string(), 404, "nobody"),
        (&alice.clone().header("mcp-protocol-version", "1999-01-01"), list_request.to_string(), 400, "-32022"),
        (&stateless_client, list_request.to_string(), 400, "Mcp-Method"),
        (
            &stateless_client.clone().header("mcp-method", "tools/call").header("mcp-name", "tick"),
            build_echo_call("{}"),
            400,
            "Mcp-Name",
        ),
    ] {
        let response = post_mcp(client, &body).await;
        assert!(response.0 == status && response.1.contains(fragment), "{body:.200} gave {response:?}");
    }
    assert_eq!(alice.build_request(Method::GET, "/mcp").send().await.unwrap().status(), 405);
}

#[tokio::test]
async fn only_the_originating_client_can_cancel_a_call() {
    let host = start_host().await;
    let create_client = |key, session| host.create_client("").bearer(key).header("mcp-session-id", session);
    let receive_arguments =
        build_probe_arguments(json!([{ "op": "working" }, { "op": "receive", "waitMs": LONG_WAIT_MS }]));
    let request = create_client(ALICE, "one").build_request(Method::POST, "/mcp").header("accept", "text/event-stream");
    let stream = request
        .json(&build_rpc_request("tools/call", json!({ "name": "probe", "arguments": receive_arguments })))
        .send()
        .await
        .unwrap();
    let cancel_notification =
        json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": 1 } });
    for other_client in [create_client(BOB, "one"), create_client(ALICE, "two")] {
        assert_eq!(post_mcp(&other_client, &cancel_notification).await.0, 202);
    }
    // In protocol revisions with a handshake, a disconnect does not cancel the call either.
    drop(stream);
    let alice = host.create_client("").bearer(ALICE);
    let task = wait_for_tasks(&alice, "working", 1).await.remove(0);
    let final_task =
        alice.send_message(warren_tests::address_to_task(&task, warren_tests::build_text_message("go"))).await;
    assert_eq!(warren_tests::get_state(&final_task), "completed");
}
