//! MCP servers of each revision and transport: the official Python SDK, and stubs for what it does not do.

use std::path::PathBuf;

use axum::{
    Json,
    http::{StatusCode, header},
    response::IntoResponse as _,
};
use serde_json::{Value, json};
use tokio::process::{Child, Command};
use warren_tests::{Client, Setup, assert_op_error, build_text_message, get_workspace_root, try_run_ops};

use super::{
    create_probe_setup, run_probe_op,
    secrets::SECRET,
    stub::{
        ConnectionDetector, Stub, build_chunked_body, build_text_completion, build_tool_call_completion,
        start_node_server,
    },
};

const LEGACY_SDK: &str = "legacy";
const LATEST_SDK: &str = "latest";

fn get_python_path(sdk_version: &str) -> PathBuf {
    get_workspace_root().join(format!("target/mcp/{sdk_version}/bin/python"))
}

fn get_script_path(name: &str) -> PathBuf {
    get_workspace_root().join("tests/scenarios/services/mcp").join(name)
}

/// Returns the server's process and its origin.
async fn start_python_server(sdk_version: &str, script: &str, arguments: &[&str]) -> (Child, String) {
    let mut command = Command::new(get_python_path(sdk_version));
    let (process, port) = start_node_server(command.arg(get_script_path(script)).args(arguments)).await;
    (process, format!("http://127.0.0.1:{port}"))
}

fn build_tool_op(server: &str, name: &str, arguments: Value) -> Value {
    json!({"op": "tool", "server": server, "name": name, "arguments": arguments})
}

fn build_result(request: &Value, result: Value) -> Json<Value> {
    Json(json!({"jsonrpc": "2.0", "id": request["id"], "result": result}))
}

#[tokio::test]
async fn legacy_sdk_works_over_stdio_and_http_sse() {
    let (_server, origin) = start_python_server(LEGACY_SDK, "legacy_server.py", &["sse"]).await;
    let config = format!(
        r#"tools = ["stdio", "sse"]
        [tools]
        stdio.command = [{:?}, {:?}, "stdio"]
        sse.url = "{origin}/sse""#,
        get_python_path(LEGACY_SDK),
        get_script_path("legacy_server.py"),
    );
    let host = create_probe_setup(&config).start().await;
    let [stdio_op, sse_op] = ["stdio", "sse"].map(|server| build_tool_op(server, "add", json!({"a": 2, "b": 3})));
    let ops = [stdio_op, sse_op, json!({"op": "tools"})];
    for context in ["first", "second"] {
        let results = try_run_ops(&host.create_agent_client("probe"), Some(context), &ops).await;
        assert!(results[..2].iter().all(|result| result["ok"]["parts"][0]["text"] == "5"), "{results:?}");
        assert_eq!(results[2]["ok"].as_array().map(Vec::len), Some(2), "{}", results[2]);
    }
}

#[tokio::test]
async fn stdio_server_that_exits_or_hangs_on_the_probe_is_probed_once() {
    for behavior in ["exit", "hang"] {
        let config = format!(
            r#"tools = ["counter"]
            [tools.counter]
            timeout = "10s"
            command = ["sh", "-c", 'echo >> ../starts; exec python3 "$0" {behavior}', {:?}]"#,
            get_script_path("counter_server.py"),
        );
        let host = create_probe_setup(&config).start().await;
        for expected_start_count in [2, 3] {
            let result = run_probe_op(&host, build_tool_op("counter", "count", json!({}))).await;
            assert_eq!(result["ok"]["parts"][0]["text"], "1", "{result}");
            assert_eq!(std::fs::read(host.temp_directory().join("starts")).unwrap().len(), expected_start_count);
        }
    }
}

#[tokio::test]
async fn any_http_failure_of_the_probe_falls_back_to_initialize() {
    let server = Stub::start(|request| {
        let message = request.parse_json();
        match (message["method"].as_str().unwrap(), request.target.trim_start_matches('/')) {
            ("server/discover", "null-id") => {
                Json(json!({"jsonrpc": "2.0", "id": null, "error": {"code": -32000, "message": "no"}})).into_response()
            }
            ("server/discover", status) => (status.parse::<StatusCode>().unwrap(), "not JSON").into_response(),
            ("initialize", _) => {
                let server_info = json!({"name": "stub", "version": "1"});
                let result = json!({"protocolVersion": "2025-03-26", "capabilities": {}, "serverInfo": server_info});
                build_result(&message, result).into_response()
            }
            ("tools/call", _) => build_result(&message, json!({"content": [], "isError": false})).into_response(),
            _ => StatusCode::ACCEPTED.into_response(),
        }
    })
    .await;
    let names = ["200", "400", "403", "406", "500", "null-id"];
    let tables = names.map(|name| format!("{name}.url = \"{}/{name}\"\n", server.url)).concat();
    let host = create_probe_setup(&format!("tools = {names:?}\n[tools]\n{tables}")).start().await;
    for name in names {
        let result = run_probe_op(&host, build_tool_op(name, "any", json!({}))).await;
        assert_eq!(result["ok"]["isError"], false, "{name}: {result}");
    }
}

#[tokio::test]
async fn connection_errors_have_the_status_and_an_sse_endpoint_must_have_the_same_origin() {
    let other_origin = ConnectionDetector::new();
    let endpoint_event = format!("event: endpoint\ndata: http://127.0.0.1:{}/messages\n\n", other_origin.get_port());
    let server = Stub::start(move |request| match (&*request.method, &*request.target) {
        ("GET", "/foreign") => {
            let body = build_chunked_body(vec![endpoint_event.clone()], true);
            ([(header::CONTENT_TYPE, "text/event-stream")], body).into_response()
        }
        (_, "/broken") => (StatusCode::BAD_GATEWAY, "upstream is down").into_response(),
        _ => StatusCode::NOT_FOUND.into_response(),
    })
    .await;
    let names = ["missing", "broken", "foreign"];
    let tables = names.map(|name| format!("{name}.url = \"{}/{name}\"\n", server.url)).concat();
    let host = create_probe_setup(&format!("tools = {names:?}\n[tools]\n{tables}")).start().await;
    for (name, code, fragment) in [
        ("missing", "not-found", "failed to start: HTTP 404 Not Found"),
        ("broken", "unavailable", "HTTP 502 Bad Gateway: upstream is down"),
        ("foreign", "not-found", "the `endpoint` event names another origin"),
    ] {
        assert_op_error(&run_probe_op(&host, build_tool_op(name, "any", json!({}))).await, code, fragment);
    }
    assert!(!other_origin.has_connection());
}

/// Returns the headers that the server received with a tool call, after listing the tools as an agent does.
async fn get_call_headers(client: &Client, context: &str) -> Value {
    let ops = [json!({"op": "tools"}), build_tool_op("remote", "get_headers", json!({"region": "eu-west"}))];
    let result = try_run_ops(client, Some(context), &ops).await.remove(1);
    let headers = result["ok"]["parts"][1]["data"].clone();
    assert_eq!(headers["mcp-protocol-version"], "2026-07-28", "{result}");
    assert_eq!(headers["mcp-param-region"], "eu-west");
    headers
}

#[tokio::test]
async fn sessionless_server_receives_parameter_headers_and_opaque_ids() {
    let (_server, origin) = start_python_server(LATEST_SDK, "sessionless_server.py", &[]).await;
    let config = format!(
        r#"tools = ["remote"]
        [tools.remote]
        url = "{origin}/mcp"
        [tenants.default]
        keys = {{ alice = {{ env = "ALICE" }}, bob = {{ env = "BOB" }} }}"#
    );
    let [alice_key, bob_key] = ["alice", "bob"].map(|name| format!("{name}-{SECRET}"));
    let mut host = create_probe_setup(&config).env("ALICE", &alice_key).env("BOB", &bob_key).start().await;
    let [alice, bob] = [&alice_key, &bob_key].map(|key| host.create_agent_client("probe").bearer(key));
    let first = get_call_headers(&alice, "one").await;
    let other_context = get_call_headers(&alice, "two").await;
    let other_caller = get_call_headers(&bob, "one").await;
    assert!(!first.to_string().contains("alice"), "{first}");
    assert_eq!(first["warren-caller-id"], other_context["warren-caller-id"]);
    assert_ne!(first["warren-caller-id"], other_caller["warren-caller-id"]);
    assert_ne!(first["warren-session-id"], other_context["warren-session-id"]);
    assert_ne!(first["warren-session-id"], other_caller["warren-session-id"]);

    host.restart().await;
    let after_restart = get_call_headers(&host.create_agent_client("probe").bearer(&alice_key), "one").await;
    assert!(["warren-caller-id", "warren-session-id"].iter().all(|name| after_restart[name] == first[name]));
}

#[tokio::test]
async fn call_that_is_rejected_for_a_missing_header_is_retried_with_the_new_schema() {
    let (_server, origin) = start_python_server(LATEST_SDK, "sessionless_server.py", &[]).await;
    let host =
        create_probe_setup(&format!("tools = [\"remote\"]\n[tools.remote]\nurl = \"{origin}/mcp\"")).start().await;
    let ops = ["add_tool", "get_headers_again"].map(|name| build_tool_op("remote", name, json!({"region": "eu-west"})));
    let result = try_run_ops(&host.create_agent_client("probe"), None, &ops).await.remove(1);
    assert_eq!(result["ok"]["parts"][1]["data"]["mcp-param-region"], "eu-west", "{result}");
}

#[tokio::test]
async fn model_receives_structured_content_once() {
    let (_server, origin) = start_python_server(LATEST_SDK, "sessionless_server.py", &[]).await;
    let model = Stub::start(|request| {
        let request = request.parse_json();
        match request["messages"].as_array().unwrap().last().unwrap() {
            message if message["role"] == "tool" => build_text_completion(&["Done."]),
            message => build_tool_call_completion(message["content"].as_str().unwrap(), json!({})),
        }
    })
    .await;
    let config = format!(
        r#"tenants.default.agents.assistant = {{ models = ["default"], tools = ["remote"], settings.instruction = "Go." }}
        tools.remote.url = "{origin}/mcp"
        {}"#,
        model.build_model_config()
    );
    let host = Setup::new(&["assistant"]).config(&config).start().await;
    for tool_name in ["get_weather", "describe_weather", "list_weather"] {
        host.create_agent_client("assistant").send_message(build_text_message(tool_name)).await;
        let body = model.get_requests().pop().unwrap().body;
        assert_eq!(body.matches("overcast").count(), 1, "{body}");
    }
}
