//! One suite for every SDK, run against its probe. Loading a plugin is slow, so the checks share a host.

use std::time::UNIX_EPOCH;

use serde_json::{Value, json};
use warren_tests::{
    Client, Host, Setup, build_message, build_ops_message, build_text_message, get_op_results, get_state,
    get_status_text, get_texts, get_workspace_root, wait_until,
};

use super::{
    host_fixtures::check_fixtures,
    project::assert_success,
    upstream::{self, generate_invalid_utf8},
};
use crate::services::stub::Stub;

#[tokio::test]
async fn rust() {
    run_suite("probe", "rust", None).await;
}

#[tokio::test]
async fn python() {
    run_suite("probe-py", "python", Some("raise ValueError(op[")).await;
}

#[tokio::test]
async fn javascript() {
    run_suite("probe-js", "javascript", Some(&find_throw_location())).await;
}

#[tokio::test]
async fn javascript_on_starlingmonkey() {
    let (host, upstream) = run_suite("probe-starlingmonkey", "javascript", Some(&find_throw_location())).await;
    let fetch = json!({"op": "fetch", "url": format!("{}/echo", upstream.url), "method": "PUT", "body": "é"});
    let request_count = upstream.get_requests().len();
    // The denial races with the body write, and always precedes the end of a large one.
    for body in ["é".into(), "x".repeat(300_000)] {
        let mut denied = fetch.clone();
        denied["body"] = Value::String(body);
        assert!(run_op(&host.create_agent_client("peer"), denied).await.as_str().unwrap().contains("Error"));
    }
    assert_eq!(upstream.get_requests().len(), request_count, "fetch needs `allow_hosts`");
    assert_eq!(run_op(&host.create_agent_client("probe"), fetch).await, "PUT é");
}

#[tokio::test]
async fn c_agent_reverses_text() {
    let host = Host::start_with_plugins(&["c-agent"]).await;
    let task = host.create_client("").send_message(build_text_message("Hello, Å2A 🐇")).await;
    assert_eq!((get_state(&task), get_status_text(&task)), ("completed".into(), "🐇 A2Å ,olleH".into()));
    assert_eq!(get_texts(&task["artifacts"][0]), ["🐇 A2Å ,olleH"]);
}

fn find_throw_location() -> String {
    let source = std::fs::read_to_string(get_workspace_root().join("tests/guests/probe-js/agent.js")).unwrap();
    format!("agent.js:{}", source.lines().position(|line| line.contains("throw new RangeError")).unwrap() + 1)
}

/// `traceback` is the fragment that locates the probe's `throw` in the log.
async fn run_suite(plugin: &str, language: &str, traceback: Option<&str>) -> (Host, Stub) {
    let upstream = upstream::start_server().await;
    let url = &upstream.url;
    let tool_server = get_workspace_root().join("tests/scenarios/languages/tool_server.py");
    let setup = Setup::new(&["reverse"]).config(&format!(
        r#"
        models.default = {{ url = "{url}/v1", model = "scripted" }}
        tools.adder.command = ["python3", {tool_server:?}]
        [tenants.default.agents.probe]
        settings = {{ colour = "grün", sizes = [1, 2] }}
        allow_hosts = ["{url}"]
        models = ["default"]
        tools = ["adder"]
        agents = ["reverse", "peer"]
        [tenants.default.agents.peer]
        plugin = "probe.wasm"
        [tenants.default.agents.small-output]
        plugin = "probe.wasm"
        agents = ["reverse"]
        limits.output = "64KiB"
        "#
    ));
    setup.install_plugin("probe", plugin);
    let host = setup.start().await;
    let probe = host.create_agent_client("probe");

    check_fixtures(&host, url, language).await;
    check_card_and_skills(&probe).await;
    check_streaming(&probe).await;
    check_parts(&probe).await;
    check_cancel(&probe).await;
    check_errors_and_logs(&host, traceback).await;
    check_sandbox_isolation(&probe).await;
    check_concurrent_state_updates(&probe).await;
    check_http(&host, url).await;
    check_models_and_tools(&probe).await;
    check_delegation(&probe).await;
    check_resource_release(&host, url).await;
    (host, upstream)
}

/// Each result of the task: the value, or the whole `{"error": ...}`.
fn extract_values(task: &Value) -> Vec<Value> {
    assert_eq!(get_state(task), "completed", "{task}");
    get_op_results(task).iter().map(|result| result.get("ok").unwrap_or(result).clone()).collect()
}

async fn run_ops(probe: &Client, operations: Value) -> Vec<Value> {
    extract_values(&probe.send_message(build_ops_message(operations)).await)
}

async fn run_op(probe: &Client, op: Value) -> Value {
    run_ops(probe, json!([op])).await.remove(0)
}

async fn check_card_and_skills(probe: &Client) {
    let card = probe.build_request(reqwest::Method::GET, "/.well-known/agent-card.json").send().await.unwrap();
    let card: Value = card.json().await.unwrap();
    assert_eq!((&card["name"], &card["version"]), (&json!("Probe"), &json!("1.2.3")));
    assert_eq!(card["provider"]["organization"], "Warren");
    assert_eq!(card["capabilities"]["extensions"][0]["params"], json!({"level": 1}));
    assert_eq!(card["skills"][0]["description"], "Runs the ops in the message's data parts");
    assert_eq!(card["skills"][1]["inputModes"], json!(["text/x-probe-other"]));

    let mut other = build_message(json!([{"text": "hi", "mediaType": "text/x-probe-other"}]));
    other["metadata"] = json!({"skill": "probe-other"});
    assert_eq!(get_status_text(&probe.send_message(other).await), "other skill");

    let extension_client = probe.clone().header("a2a-extensions", "urn:warren:test:probe");
    let request = json!({
        "message": build_ops_message(json!([{"op": "task"}, {"op": "settings"}])),
        "metadata": {"trace": "t-1"},
        "configuration": {"acceptedOutputModes": ["text/html"]},
    });
    let task = &extension_client.call_method("SendMessage", request).await.unwrap()["task"];
    let expected = json!({
        "id": task["id"], "contextId": task["contextId"], "skill": "probe", "tenant": "default", "caller": null,
        "scopes": [], "requestMetadata": {"trace": "t-1"}, "acceptedOutputModes": ["text/html"],
        "activeExtensions": ["urn:warren:test:probe"], "restarts": 0, "saved": null,
    });
    assert_eq!(extract_values(task), [expected, json!({"colour": "grün", "sizes": [1, 2]})]);
}

async fn check_streaming(probe: &Client) {
    let operations =
        json!([{"op": "working", "text": "on it"}, {"op": "stream", "chunks": ["a", "b", "c"]}, {"op": "flush"}]);
    let events = probe.stream_message(build_ops_message(operations)).await.collect_remaining().await;
    let statuses: Vec<_> = events.iter().filter_map(|event| event.get("statusUpdate")).collect();
    assert!(
        statuses.iter().any(|update| get_state(update) == "working" && get_status_text(update) == "on it"),
        "{events:?}"
    );
    assert_eq!(get_state(statuses.last().unwrap()), "completed");
    let chunks = events
        .iter()
        .filter_map(|event| event.get("artifactUpdate"))
        .filter(|chunk| chunk["artifact"]["name"] != "result");
    let chunks = chunks
        .map(|chunk| (get_texts(&chunk["artifact"]).concat(), chunk["append"] == true, chunk["lastChunk"] == true));
    assert_eq!(
        Vec::from_iter(chunks),
        [("a".into(), false, false), ("b".into(), true, false), ("c".into(), true, true)]
    );
}

async fn check_parts(probe: &Client) {
    let parts = json!([
        {"text": "héllo \u{0} 🐇", "metadata": {"language": "fr"}},
        {"text": ""},
        {"raw": "AP+A", "mediaType": "image/png", "filename": "dot.png"},
        {"url": "https://example.com/a.pdf", "mediaType": "application/pdf"},
        {"data": {"list": [1, 2.5, null, "é"]}},
        {"data": [false]},
    ]);
    let mut request_message = build_ops_message(json!([{"op": "echo"}, {"op": "message"}]));
    request_message["parts"].as_array_mut().unwrap().extend(parts.as_array().unwrap().clone());
    request_message["metadata"] = json!({"note": 1});
    let task = probe.send_message(request_message.clone()).await;
    let actual = &extract_values(&task)[1];
    assert_eq!(task["artifacts"][0]["parts"], parts);
    assert_eq!((&actual["id"], &actual["metadata"]), (&request_message["messageId"], &request_message["metadata"]));
    assert_eq!(actual["text"], "héllo \u{0} 🐇\n");
    assert_eq!(actual["parts"][4]["bytes"], json!([0, 255, 128]));
}

async fn check_cancel(probe: &Client) {
    let operations =
        json!([{"op": "checkpoint", "state": "booking 7"}, {"op": "working"}, {"op": "sleep", "ms": 600_000}]);
    let task = probe.start_task(build_ops_message(operations)).await;
    probe.wait_for_state(&task, "working").await;
    assert_eq!(get_state(&probe.cancel_task(&task).await.unwrap()), "canceled");
    let read = json!({"op": "state-get", "key": format!("canceled/{}", task["id"].as_str().unwrap())});
    let get_recorded_state = async || Some(run_op(probe, read.clone()).await).filter(|value| !value.is_null());
    assert_eq!(wait_until("the cancel handler has run", get_recorded_state).await, "booking 7");
}

async fn check_errors_and_logs(host: &Host, traceback: Option<&str>) {
    let probe = host.create_agent_client("probe");
    let task = probe.send_message(build_ops_message(json!([{"op": "throw", "text": "expected failure"}]))).await;
    assert_eq!(get_state(&task), "failed");
    assert!(
        get_status_text(&task).ends_with("expected failure") && !get_status_text(&task).contains("agent."),
        "{task}"
    );
    host.wait_for_log(traceback.unwrap_or("expected failure")).await;
    let logs = assert_success(
        host.build_command().args(["logs", "--url", &host.url, "--data"]).arg(host.get_data_directory()),
    )
    .await;
    assert!(logs.contains(traceback.unwrap_or("expected failure")), "{logs}");
    let sdk_files = ["warren_plugin.py", "plugin.ts", "bundle.js", "initializer.js"];
    assert!(!sdk_files.iter().any(|file| logs.contains(file)), "{logs}");

    let denied = run_op(&probe, json!({"op": "emit", "text": "x", "id": "unknown", "append": true})).await;
    assert_eq!(denied["error"]["code"], "not-found");
    assert!(denied["error"]["message"].as_str().unwrap().contains("cannot append"), "{denied}");

    for level in ["warn", "stdout", "stderr"] {
        run_op(&probe, json!({"op": "log", "level": level, "text": format!("written to {level}")})).await;
        host.wait_for_log(&format!("written to {level}")).await;
    }
}

async fn check_sandbox_isolation(probe: &Client) {
    let operations =
        json!([{"op": "counter"}, {"op": "counter"}, {"op": "random"}, {"op": "sleep", "ms": 1}, {"op": "clock"}]);
    let start_time = UNIX_EPOCH.elapsed().unwrap().as_secs();
    let (first, second) = (run_ops(probe, operations.clone()).await, run_ops(probe, operations).await);
    assert_eq!([&first[..2], &second[..2]], [[1, 2], [1, 2]]);
    assert_ne!(first[2]["system"], second[2]["system"]);
    assert_ne!(first[2]["language"], second[2]["language"]);
    let clock = first[4].as_f64().unwrap() as u64 / 1000;
    assert!((start_time..=UNIX_EPOCH.elapsed().unwrap().as_secs()).contains(&clock), "{clock}");
}

async fn check_concurrent_state_updates(probe: &Client) {
    let increments = (0..8).map(|_| run_op(probe, json!({"op": "state-increment", "key": "counter"})));
    futures::future::join_all(increments).await;
    assert_eq!(run_op(probe, json!({"op": "state-get", "key": "counter"})).await, "8");
}

async fn check_http(host: &Host, url: &str) {
    let probe = host.create_agent_client("probe");
    let request =
        json!({"op": "http", "url": format!("{url}/echo"), "method": "PUT", "headers": {"X-Sent": "yes"}, "body": "é"});
    let response = run_op(&probe, request.clone()).await;
    assert_eq!(
        json!([response["status"], response["headers"]["x-seen"], response["body"]]),
        json!([418, "yes", "PUT é"])
    );
    let decoded = run_op(&probe, json!({"op": "http", "url": format!("{url}/invalid-utf8")})).await;
    assert!(
        decoded["body"] == *String::from_utf8_lossy(&generate_invalid_utf8()),
        "bytes that are not UTF-8 were decoded wrongly"
    );

    let denied = &run_op(&host.create_agent_client("peer"), request).await["error"];
    assert_eq!(denied["code"], "denied");
    assert!(denied["message"].as_str().unwrap().contains("allow_hosts"), "{denied}");
}

async fn check_models_and_tools(probe: &Client) {
    let tool = json!({"server": "adder", "name": "add", "description": "Adds", "inputSchema": {"type": "object"}});
    let chat =
        json!({"op": "chat", "text": "Hi", "system": "Be brief", "tools": [tool], "options": {"temperature": 0.5}});
    let call = json!({"op": "tool", "server": "adder", "name": "add", "arguments": {"numbers": [2, 3]}});
    let actual = run_ops(probe, json!([{"op": "models"}, chat, {"op": "tools"}, call])).await;
    let expected_completion = json!({
        "pieces": ["system user", " at 0.5"], "text": "system user at 0.5", "finishReason": "tool_calls",
        "toolCalls": [{"id": "c1", "name": "add", "arguments": "{}"}], "inputTokens": 30, "outputTokens": 20,
    });
    assert_eq!(actual[..3], [json!(["default"]), expected_completion, json!([tool])]);
    assert_eq!((&actual[3]["parts"][0]["text"], &actual[3]["isError"]), (&json!("5"), &json!(false)));
}

async fn check_delegation(probe: &Client) {
    let peers = run_op(probe, json!({"op": "agents"})).await;
    let reverse = peers.as_array().unwrap().iter().find(|peer| peer["address"] == "reverse").unwrap();
    assert_eq!((&reverse["skills"], &reverse["card"]["name"]), (&json!(["reverse-text"]), &json!("Reverse")));

    let report = run_op(probe, json!({"op": "send", "address": "reverse", "text": "abc"})).await;
    assert_eq!((&report["state"], &report["text"]), (&json!("completed"), &json!("cba")));
    let updates = report["updates"].as_array().unwrap();
    assert!(updates.iter().any(|update| update["artifact"]["parts"][0]["text"] == "cba" && update["last"] == true));

    let interrupted_call =
        json!({"address": "peer", "data": [{"op": "end", "state": "input-required", "text": "When?"}]});
    let batch_result =
        run_op(probe, json!({"op": "send-all", "calls": [interrupted_call, {"address": "reverse", "text": "xy"}]}))
            .await;
    let reports = &batch_result["reports"];
    assert_eq!(
        json!([reports[0]["state"], reports[0]["text"], reports[1]["text"]]),
        json!(["input-required", "When?", "yx"])
    );

    let sleep_ops = json!([{"op": "working"}, {"op": "sleep", "ms": 600_000}]);
    let canceled = run_op(probe, json!({"op": "send", "address": "peer", "data": sleep_ops, "then": "cancel"})).await;
    assert_eq!(canceled["state"], "canceled");
    let unknown = run_op(probe, json!({"op": "cancel-task", "address": "peer", "taskId": "none"})).await;
    assert_eq!(unknown["error"]["code"], "not-found");
}

/// Opens more responses and calls than a turn may hold at once, so each must be released when it is dropped.
async fn check_resource_release(host: &Host, url: &str) {
    let request = json!({"op": "http", "url": format!("{url}/invalid-utf8"), "then": "drop"});
    assert_eq!(run_ops(&host.create_agent_client("probe"), vec![request; 65].into()).await, vec![Value::Null; 65]);
    let call = json!({"op": "send", "address": "reverse", "text": "x".repeat(10_000), "then": "drop"});
    assert_eq!(run_ops(&host.create_agent_client("small-output"), vec![call; 8].into()).await, vec![Value::Null; 8]);
}
