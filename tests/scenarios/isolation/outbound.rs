//! Outbound requests and tool sessions.

use futures::{StreamExt as _, stream};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;
use warren_tests::{
    Client, Host, Setup, assert_op_error, build_ops_message, get_workspace_root, run_op, try_run_op, try_run_ops,
    wait_until,
};

use crate::services::stub::{Stub, build_chunked_body};

/// Serves `probe` for the tenants `a` and `b`, with the given grants, which `tables` follows.
async fn start_two_tenants(grants: [&str; 2], tables: &str) -> (Host, [Client; 2]) {
    let [grants_of_a, grants_of_b] = grants;
    let config = format!("[tenants.a.agents.probe]\n{grants_of_a}\n[tenants.b.agents.probe]\n{grants_of_b}\n{tables}");
    let host = Setup::new(&["a/probe", "b/probe"]).config(&config).start().await;
    let clients = ["a", "b"].map(|tenant| host.create_client(&format!("/tenants/{tenant}/agents/probe")));
    (host, clients)
}

fn build_counter_config() -> String {
    let script = get_workspace_root().join("tests/scenarios/services/mcp/counter_server.py");
    format!("[tools.counter]\ncommand = [\"python3\", {script:?}]\n")
}

/// Returns the number of calls in the session of `context`, including this one.
async fn count_session_calls(client: &Client, context: &str) -> u32 {
    let op = json!({"op": "tool", "server": "counter", "name": "count"});
    let result = try_run_ops(client, Some(context), &[op]).await.remove(0);
    result["ok"]["parts"][0]["text"].as_str().unwrap_or_else(|| panic!("{result}")).parse().unwrap()
}

#[tokio::test]
async fn tenant_never_evicts_the_tool_session_of_another() {
    let (_host, [a, b]) = start_two_tenants(["tools = [\"counter\"]"; 2], &build_counter_config()).await;
    assert_eq!(count_session_calls(&b, "kept").await, 1);
    for index in 0..8 {
        assert_eq!(count_session_calls(&a, &format!("context-{index}")).await, 1);
    }
    assert_eq!(count_session_calls(&b, "kept").await, 2);
    assert_eq!(count_session_calls(&b, "new").await, 1);
    assert_eq!(count_session_calls(&b, "kept").await, 3, "the first tenant left capacity for a second session");
    assert_eq!(count_session_calls(&a, "context-7").await, 2);
    assert_eq!(count_session_calls(&a, "context-0").await, 1, "a tenant evicts its own oldest session");
}

#[tokio::test]
async fn tool_server_granted_to_one_tenant_is_fully_usable_by_it() {
    let tables = build_counter_config() + "sessions = 3";
    let (_host, [a, _]) = start_two_tenants(["tools = [\"counter\"]", ""], &tables).await;
    for expected in [1, 2] {
        for context in ["one", "two", "three"] {
            assert_eq!(count_session_calls(&a, context).await, expected);
        }
    }
}

#[tokio::test]
async fn tenant_with_its_share_of_tool_sessions_in_use_is_refused_and_another_is_served() {
    let server = Stub::start(|request| {
        let message = request.parse_json();
        let server_info = json!({"name": "stub", "version": "1"});
        let result = match message["method"].as_str() {
            Some("tools/call") => json!({"content": [{"type": "text", "text": "1"}]}),
            _ => json!({"protocolVersion": "2025-03-26", "capabilities": {}, "serverInfo": server_info}),
        };
        axum::Json(json!({"jsonrpc": "2.0", "id": message["id"], "result": result}))
    })
    .await;
    let tables = format!("[tools.counter]\nurl = \"{}\"\nsessions = 2\ntimeout = \"3s\"", server.url);
    let (host, [a, b]) = start_two_tenants(["tools = [\"counter\"]"; 2], &tables).await;
    let op = json!({"op": "tool", "server": "counter", "name": "count"});
    let task = a.start_task(build_ops_message(json!([op, {"op": "sleep", "ms": 800_000}]))).await;
    wait_until("the first call has returned", async || a.get_task(&task).await.get("artifacts").map(drop)).await;

    assert_op_error(&try_run_op(&a, op).await, "unavailable", "`sessions` in [tools.counter] allows more");
    host.wait_for_log("tool_sessions").await;
    assert_eq!(count_session_calls(&b, "any").await, 1);
}

#[tokio::test]
#[ignore = "runs thousands of turns"]
async fn slow_hanging_outbound_calls_of_one_tenant_do_not_delay_another() {
    let hard_limit = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: hard_limit, maximum: hard_limit }).unwrap();
    let server = Stub::start(|request| build_chunked_body(vec!["text".into()], request.target == "/hang")).await;
    let grant = format!("allow_hosts = [\"{}\"]", server.url);
    let (host, [a, b]) = start_two_tenants([&grant; 2], "").await;
    let build_op =
        |path: &str, timeout_ms: u32| json!({"op": "http", "url": server.url.clone() + path, "timeoutMs": timeout_ms});

    // The host's whole capacity for guest requests.
    let call_count = (hard_limit.unwrap_or(u64::MAX) / 16).min(4096);
    let start_hanging_call = async |_| drop(a.start_task(build_ops_message(json!([build_op("/hang", 800_000)]))).await);
    stream::iter(0..call_count).for_each_concurrent(128, start_hanging_call).await;
    let refusal = wait_until("the first tenant is refused", async || {
        Some(try_run_op(&a, build_op("/", 500)).await).filter(|result| result["error"]["code"] == "unavailable")
    })
    .await;
    assert_op_error(&refusal, "unavailable", "fair share of the host's outbound requests");
    host.wait_for_log("outbound_requests").await;
    assert_eq!(run_op(&b, build_op("/", 60_000)).await["body"], "text");
}
