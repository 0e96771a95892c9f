//! The `tools` import, against the reference MCP server.

use std::path::{Path, PathBuf};

use axum::http::StatusCode;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tokio::process::{Child, Command};
use warren_tests::{
    Client, Host, assert_op_error, build_data_message, get_state, get_workspace_root, run_op, try_run_ops, wait_until,
};

use super::{
    create_probe_setup, run_probe_op,
    secrets::SECRET,
    stub::{Stub, start_node_server},
};

fn get_server_script() -> PathBuf {
    get_workspace_root()
        .join("tests/scenarios/services/mcp/node_modules/@modelcontextprotocol/server-everything/dist/index.js")
}

/// Returns the TOML table of a stdio server that appends its process id to the file `pids` at startup.
pub fn build_stdio_config() -> String {
    let script = r#"echo $$ >> ../pids; exec node "$0" stdio"#;
    format!(
        "[tools.everything]\ncommand = [\"sh\", \"-c\", '{script}', {:?}]\ntimeout = \"80s\"\n",
        get_server_script()
    )
}

async fn start_http_server(port: u16) -> (Child, u16, String) {
    let mut command = Command::new("node");
    command.env_clear().envs(std::env::var("PATH").map(|path| ("PATH", path))).env("PORT", port.to_string());
    command.arg("--import").arg(get_workspace_root().join("tests/scenarios/services/mcp/loopback.mjs"));
    let (server, port) = start_node_server(command.arg(get_server_script()).arg("streamableHttp")).await;
    (server, port, format!("[tools.everything]\nurl = \"http://127.0.0.1:{port}/mcp\"\n"))
}

fn read_pids(host: &Host) -> Vec<i32> {
    std::fs::read_to_string(host.temp_directory().join("pids"))
        .unwrap_or_default()
        .lines()
        .map(|pid| pid.parse().unwrap())
        .collect()
}

async fn wait_for_exit(pid: i32) {
    wait_until("the server has exited", async || (!Path::new(&format!("/proc/{pid}")).exists()).then_some(())).await;
}

fn build_tool_op(name: &str, arguments: Value) -> Value {
    json!({"op": "tool", "server": "everything", "name": name, "arguments": arguments})
}

/// Toggles a per-session flag of the server, and returns its previous value.
async fn toggle_session_flag(client: &Client, context: &str) -> bool {
    let result =
        try_run_ops(client, Some(context), &[build_tool_op("toggle-simulated-logging", json!({}))]).await.remove(0);
    result["ok"]["parts"][0]["text"].as_str().unwrap_or_else(|| panic!("{result}")).starts_with("Stopped")
}

#[tokio::test]
async fn tools_are_listed_and_called_over_both_transports() {
    let (_server, _, http_config) = start_http_server(0).await;
    for table in [build_stdio_config(), http_config] {
        let host = create_probe_setup(&format!("tools = [\"everything\"]\n{table}")).start().await;
        let ops = [
            json!({"op": "tools"}),
            build_tool_op("get-sum", json!({"a": 2, "b": 3})),
            build_tool_op("get-tiny-image", json!({})),
            build_tool_op("get-structured-content", json!({"location": "Chicago"})),
            build_tool_op("get-sum", json!({"a": "two"})),
            build_tool_op("get-sum", json!([2, 3])),
        ];
        let results = try_run_ops(&host.create_agent_client("probe"), None, &ops).await;
        let tools = results[0]["ok"].as_array().unwrap_or_else(|| panic!("{}", results[0]));
        let sum_tool = tools.iter().find(|tool| tool["name"] == "get-sum").unwrap();
        assert_eq!(
            (&sum_tool["server"], &sum_tool["inputSchema"]["required"]),
            (&json!("everything"), &json!(["a", "b"]))
        );
        assert_eq!(results[1]["ok"]["parts"][0]["text"], "The sum of 2 and 3 is 5.");
        let image = &results[2]["ok"]["parts"][1];
        assert_eq!((&image["mediaType"], &image["bytes"][1]), (&json!("image/png"), &json!(b'P')));
        assert!(results[3]["ok"]["parts"][1]["data"]["temperature"].is_number(), "{}", results[3]);
        assert_eq!(results[4]["ok"]["isError"], true);
        assert_op_error(&results[5], "invalid", "expected a JSON object");
    }
}

#[tokio::test]
async fn grant_can_name_one_tool_and_the_process_environment_is_isolated() {
    let env = "env = { MODE = \"plain\", TOKEN = { env = \"TOKEN\" } }";
    let setup = create_probe_setup(&format!("tools = [\"everything/get-env\"]\n{}{env}", build_stdio_config()));
    let host = setup.env("TOKEN", SECRET).env("HOSTS_OWN", "1").start().await;
    let ops =
        [json!({"op": "tools"}), build_tool_op("echo", json!({"message": "hi"})), build_tool_op("get-env", json!({}))];
    let results = try_run_ops(&host.create_agent_client("probe"), None, &ops).await;
    assert_eq!(Vec::from_iter(results[0]["ok"].as_array().unwrap().iter().map(|tool| &tool["name"])), ["get-env"]);
    assert_op_error(&results[1], "denied", "`tools = [\"everything/echo\"]`");
    let env: Value = serde_json::from_str(results[2]["ok"]["parts"][0]["text"].as_str().unwrap()).unwrap();
    assert_eq!((&env["MODE"], &env["TOKEN"]), (&json!("plain"), &json!("*".repeat(SECRET.len()))));
    assert!(env["HOSTS_OWN"].is_null() && env["HOME"].is_null(), "{env}");

    assert_eq!(run_probe_op(&host, json!({"op": "tools"})).await, results[0]);
    assert_eq!(read_pids(&host).len(), 1, "another context lists the tools without a process of its own");
}

#[tokio::test]
async fn callers_never_share_a_session() {
    let (_server, _, http_config) = start_http_server(0).await;
    let keys = "[tenants.default]\nkeys.alice = { env = \"ALICE\" }\nkeys.bob = { env = \"BOB\" }";
    for (table, spans_contexts) in [(http_config, false), (build_stdio_config() + "session_per = \"caller\"\n", true)] {
        let setup = create_probe_setup(&format!("tools = [\"everything\"]\n{table}{keys}"));
        let [alice, bob] = ["alice", "bob"].map(|name| format!("{name}-{SECRET}"));
        let host = setup.env("ALICE", &alice).env("BOB", &bob).start().await;
        let [alice, bob] = [alice, bob].map(|key| host.create_agent_client("probe").bearer(&key));
        assert!(!toggle_session_flag(&alice, "one").await);
        assert!(!toggle_session_flag(&bob, "one").await);
        assert!(toggle_session_flag(&bob, "one").await);
        assert_eq!(toggle_session_flag(&alice, "two").await, spans_contexts);
    }
}

#[tokio::test]
async fn crashed_server_is_restarted() {
    let host = create_probe_setup(&format!("tools = [\"everything\"]\n{}", build_stdio_config())).start().await;
    let call_echo = async |host: &Host| {
        let result = try_run_ops(
            &host.create_agent_client("probe"),
            Some("one"),
            &[build_tool_op("echo", json!({"message": "hi"}))],
        )
        .await;
        (result[0]["ok"]["parts"][0]["text"] == "Echo: hi").then_some(())
    };
    call_echo(&host).await.unwrap();
    kill_process(Pid::from_raw(read_pids(&host)[0]).unwrap(), Signal::KILL).unwrap();
    host.wait_for_log("a tool server stopped").await;
    wait_until("the tool works again", async || call_echo(&host).await).await;
    assert_eq!(read_pids(&host).len(), 2);

    let (mut server, port, table) = start_http_server(0).await;
    let host = create_probe_setup(&format!("tools = [\"everything\"]\n{table}")).start().await;
    call_echo(&host).await.unwrap();
    server.kill().await.unwrap();
    let _server = start_http_server(port).await;
    call_echo(&host).await.expect("a session that the new server does not know is replaced");
}

#[tokio::test]
async fn sessions_are_bounded_and_expire_when_idle() {
    let other_config = build_stdio_config().replace("tools.everything", "tools.other").replace("../pids", "/dev/null");
    let config = format!(
        "tools = [\"everything\", \"other\"]\n{other_config}{}sessions = 1\nidle = \"2s\"",
        build_stdio_config()
    );
    let host = create_probe_setup(&config).start().await;
    let client = host.create_agent_client("probe");
    let echo_op = build_tool_op("echo", json!({"message": "hi"}));
    let blocking_ops = json!([{"data": echo_op}, {"data": {"op": "receive", "waitMs": 80_000}}]);
    let holding_task = client.start_task(warren_tests::build_message(blocking_ops)).await;
    wait_until("the first call is made", async || client.get_task(&holding_task).await.get("artifacts").map(drop))
        .await;
    let waiting_task = client.start_task(build_data_message(echo_op)).await;
    client.wait_for_state(&waiting_task, "working").await;
    // If the waiting turn had started its own process, it would have done so before this call returns.
    run_op(&client, json!({"op": "tool", "server": "other", "name": "echo", "arguments": {"message": "hi"}})).await;
    assert_eq!(get_state(&client.get_task(&waiting_task).await), "working");
    assert_eq!(read_pids(&host).len(), 1, "the second turn waits for the first one's session");

    client.cancel_task(&holding_task).await.unwrap();
    let waiting_task = client.wait_for_state(&waiting_task, "completed").await;
    assert_eq!(waiting_task["artifacts"][0]["parts"][0]["data"]["ok"]["parts"][0]["text"], "Echo: hi");
    let [evicted_pid, idle_pid] = read_pids(&host)[..] else { panic!("two processes") };
    wait_for_exit(evicted_pid).await;
    wait_for_exit(idle_pid).await;
}

#[tokio::test]
async fn a_server_that_fails_or_hangs_is_an_error_with_the_cause() {
    let remote =
        Stub::start(|request| (StatusCode::UNAUTHORIZED, format!("bad {}", request.get_header("authorization")))).await;
    let config = r#"
        tools = ["missing", "crashes", "hangs", "remote"]
        [tools]
        missing = { command = ["warren-no-such-program"] }
        crashes = { command = ["sh", "-c", "echo no $TOKEN >&2; exit 3"], env.TOKEN = { env = "TOKEN" } }
        hangs = { command = ["sh", "-c", "trap '' TERM; echo $$ >> ../pids; exec sleep 100"], timeout = "2s" }
        remote = { url = "URL", key = { env = "TOKEN" } }"#;
    let host = create_probe_setup(&config.replace("URL", &remote.url)).env("TOKEN", SECRET).start().await;
    for (server, code, fragment) in [
        ("missing", "unavailable", "tool server missing: failed to start: cannot run warren-no-such-program"),
        ("crashes", "unavailable", "failed to start"),
        ("hangs", "timeout", "`timeout` of 2s"),
        ("remote", "denied", "401 Unauthorized: bad Bearer ****"),
    ] {
        assert_op_error(
            &run_probe_op(&host, json!({"op": "tool", "server": server, "name": "any"})).await,
            code,
            fragment,
        );
    }
    host.wait_for_log("no ********").await;
    wait_for_exit(read_pids(&host)[0]).await;
}
