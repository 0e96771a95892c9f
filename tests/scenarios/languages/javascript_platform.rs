//! The web platform, the Node.js modules and the event loop, on both JavaScript engines.

use serde_json::{Value, json};
use tokio::process::Command;
use warren_tests::{
    Client, Host, Setup, build_message, build_text_message, get_state, get_status_text, get_texts, get_workspace_root,
};

use crate::services::stub::start_node_server;

#[tokio::test]
async fn quickjs() {
    run_suite("web-js").await;
}

#[tokio::test]
async fn starlingmonkey() {
    run_suite("web-starlingmonkey").await;
}

/// Loading a plugin is slow, so the checks share a host.
async fn run_suite(plugin: &str) {
    let (_server, port) =
        start_node_server(Command::new("node").arg(get_workspace_root().join("tests/guests/web-js/server.mjs"))).await;
    let url = format!("http://127.0.0.1:{port}");
    let setup = Setup::new(&[]).config(&format!(
        r#"
        models.default = {{ url = "{url}/v1", model = "scripted" }}
        tools.echo.url = "{url}/mcp"
        [tenants.default.agents.web]
        allow_hosts = ["http://127.0.0.1:*"]
        env = {{ SERVER_URL = "{url}", OVERRIDDEN = "by the operator" }}
        models = ["default"]
        tools = ["echo"]
        agents = ["peer"]
        [tenants.default.agents.peer]
        plugin = "web.wasm"
        allow_hosts = ["{url}"]
        env = {{ SERVER_URL = "{url}", READ_AT_TOP_LEVEL = "in the turn", OVERRIDDEN = "too", OPENAI_API_KEY = "own" }}
        "#
    ));
    setup.install_plugin("web", plugin);
    let host = setup.start().await;
    let agent = host.create_agent_client("web");

    check_results_match_node(&host, &url).await;
    check_host_calls_overlap(&agent).await;
    check_chunks_are_not_buffered(&agent, &url).await;
    check_each_redirect_needs_a_grant(&host).await;
    check_environment_layers(&host).await;
    check_unsupported_locales_throw(&agent).await;
    assert_eq!(run_check(&agent, "importRsaKey").await, "NotSupportedError");
    check_large_integers_keep_precision(&agent).await;
    check_errors_are_logged(&host).await;
}

async fn run_check(agent: &Client, name: &str) -> Value {
    let task = agent.send_message(build_text_message(name)).await;
    assert_eq!(get_state(&task), "completed", "{name}: {task}");
    task["status"]["message"]["parts"][0]["data"].clone()
}

async fn check_results_match_node(host: &Host, url: &str) {
    let mut reference = Command::new("node");
    let output =
        reference.arg(get_workspace_root().join("tests/guests/web-js/reference.mjs")).arg(url).output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let expected_results: serde_json::Map<String, Value> = serde_json::from_slice(&output.stdout).unwrap();
    assert!(expected_results.contains_key("fetchConcurrently"));
    for (name, expected) in &expected_results {
        assert_eq!(&run_check(&host.create_agent_client("web"), name).await, expected, "{name}");
    }
    assert!(!host.read_log().contains("Unhandled rejection"), "{}", host.read_log());
}

/// The server answers none of the seven calls until all have arrived.
async fn check_host_calls_overlap(agent: &Client) {
    let expected = json!(["overlap", "overlap", "released", "released", "released", "released", "released"]);
    assert_eq!(run_check(agent, "overlapHostCalls").await, expected);
    assert_eq!(run_check(agent, "fanOutPastLimit").await, true);
}

/// The server holds its second chunk until the client has the first.
async fn check_chunks_are_not_buffered(agent: &Client, url: &str) {
    let mut events = agent.stream_message(build_text_message("relayChunks")).await;
    let first_chunk = loop {
        if let Some(update) = events.next().await.get("artifactUpdate") {
            break get_texts(&update["artifact"]).concat();
        }
    };
    assert_eq!(first_chunk, "first");
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    client.get(format!("{url}/barrier?name=relay&count=2")).send().await.unwrap();
    let remaining = events.collect_remaining().await;
    assert_eq!(get_texts(&remaining[0]["artifactUpdate"]["artifact"]), ["second"]);
    assert_eq!(get_state(&remaining.last().unwrap()["statusUpdate"]), "completed");
}

async fn check_each_redirect_needs_a_grant(host: &Host) {
    let error = run_check(&host.create_agent_client("peer"), "followUngrantedRedirect").await.to_string();
    assert!(error.contains("TypeError: fetch failed") && error.contains("allow_hosts"), "{error}");
}

async fn check_environment_layers(host: &Host) {
    let from_snapshot = run_check(&host.create_agent_client("web"), "readEnvironment").await;
    assert_eq!(from_snapshot, json!(["at top level", "by the operator", "warren-placeholder", "unset"]));
    let reevaluated = run_check(&host.create_agent_client("peer"), "readEnvironment").await;
    assert_eq!(reevaluated, json!(["at top level", "too", "own", "in the turn"]));
    host.wait_for_log("Top-level code read READ_AT_TOP_LEVEL at build time").await;
    assert!(!host.read_log().lines().any(|line| line.contains("agent=web") && line.contains("Top-level code read")));
}

async fn check_unsupported_locales_throw(agent: &Client) {
    let errors = run_check(agent, "formatForOtherLocales").await;
    for (index, argument) in ["de-DE", "timeZone", "numeric"].into_iter().enumerate() {
        let error = errors[index].as_str().unwrap();
        assert!(error.starts_with("RangeError") && error.contains(argument), "{error}");
    }
}

async fn check_large_integers_keep_precision(agent: &Client) {
    const ROUNDED_BY_A_DOUBLE: u64 = 9_007_199_254_740_993;
    let data = json!({"id": ROUNDED_BY_A_DOUBLE, "list": [ROUNDED_BY_A_DOUBLE, 1.5]});
    let task = agent.send_message(build_message(json!([{"text": "returnData"}, {"data": data}]))).await;
    assert_eq!(task["status"]["message"]["parts"][0]["data"], json!({"wrapped": data, "big": u64::MAX}));
    let task = agent.send_message(build_message(json!([{"text": "returnParts"}, {"data": ROUNDED_BY_A_DOUBLE}]))).await;
    assert_eq!(task["artifacts"][0]["parts"], json!([{"data": ROUNDED_BY_A_DOUBLE}]));
}

async fn check_errors_are_logged(host: &Host) {
    let task = host.create_agent_client("web").send_message(build_text_message("logErrors")).await;
    assert_eq!((get_state(&task), get_status_text(&task)), ("failed".into(), "Error: outer".into()));
    host.wait_for_log("Uncaught Error: outer").await;
    let source = std::fs::read_to_string(get_workspace_root().join("tests/guests/web-js/agent.js")).unwrap();
    let line_number = source.lines().position(|line| line.contains(r#"new Error("outer""#)).unwrap() + 1;
    let log = host.read_log();
    for prefix in ["Unhandled rejection: ", "caught: ", "Uncaught "] {
        let (_, remaining) =
            log.split_once(&format!("{prefix}Error: outer")).unwrap_or_else(|| panic!("{prefix}: {log}"));
        let (stack, _) =
            remaining.split_once("Caused by: TypeError: inner").unwrap_or_else(|| panic!("{prefix}: {log}"));
        assert!(stack.contains(&format!("createNestedError (agent.js:{line_number})")), "{stack}");
        assert!(!stack.contains("Error: outer"), "{prefix} has no cause: {stack}");
    }
    assert!(!log.contains("handled in time"), "{log}");

    let stalled = host.create_agent_client("web").send_message(build_text_message("awaitForever")).await;
    assert!(get_status_text(&stalled).contains("no timer or host call can settle"), "{stalled}");
}
