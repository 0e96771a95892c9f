use std::process::Stdio;

use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt as _, BufReader},
    time::timeout,
};
use warren_tests::{Binding, Client, Setup, TIMEOUT, build_data_message, build_message, get_state};

use super::{TRACE_ID, build_traceparent};

const LOG_INJECTION: &str = "hello\n2027-01-01T00:00:00Z ERROR forged\r\u{1b}[2J\"}";

#[tokio::test]
async fn a_guest_cannot_forge_a_line_of_the_text_log() {
    let host = Setup::new(&["probe"]).start().await;
    let client = host.create_agent_client("probe").header("traceparent", &build_traceparent("01"));
    let task = client.send_message(build_data_message(json!({ "op": "log", "text": LOG_INJECTION }))).await;

    let log = host.read_log();
    let record_header =
        format!("guest: tenant=default agent=probe task={} trace_id={TRACE_ID}", task["id"].as_str().unwrap());
    let expected =
        [&record_header, "    | hello", r#"    | 2027-01-01T00:00:00Z ERROR forged\r\u{1b}[2J"}"#].join("\n");
    assert!(log.contains(&expected), "{log}");
}

#[tokio::test]
async fn json_log_has_one_object_per_line_and_applies_the_filter() {
    let setup = Setup::new(&["probe"]).config("[telemetry]\nlog_format = \"json\"");
    let host = setup.env("WARREN_LOG", "error, guest=debug").start().await;
    let log_message = build_data_message(json!({ "op": "log", "level": "debug", "text": LOG_INJECTION }));
    let traced_task = host
        .create_agent_client("probe")
        .header("traceparent", &build_traceparent("01"))
        .send_message(log_message.clone())
        .await;
    let untraced_task = host.create_agent_client("probe").send_message(log_message).await;

    let lines: Vec<Value> = host.read_log().lines().map(|line| serde_json::from_str(line).expect(line)).collect();
    let actual: Vec<_> =
        lines.iter().map(|line| json!([line["level"], line["task"], line["text"], line["trace_id"]])).collect();
    assert_eq!(
        actual,
        [
            json!(["DEBUG", traced_task["id"], LOG_INJECTION, TRACE_ID]),
            json!(["DEBUG", untraced_task["id"], LOG_INJECTION, null])
        ]
    );
}

#[tokio::test]
async fn invalid_settings_are_named_in_the_error() {
    let get_startup_error = async |setup: Setup| setup.try_start().await.err().expect("a startup error");
    assert!(get_startup_error(Setup::new(&[]).env("WARREN_LOG", "guest=loud")).await.contains("WARREN_LOG"));
    assert!(get_startup_error(Setup::new(&[]).config("telemetry.sample = 5")).await.contains("from 0 to 1"));
    assert!(
        get_startup_error(Setup::new(&[]).config("telemetry.otlp.url = \"collector:4318\"")).await.contains("http://")
    );
}

#[tokio::test]
async fn blocked_stderr_does_not_block_requests() {
    let setup = Setup::new(&["probe"]);
    let mut command = setup.build_command();
    command.arg("serve").arg(setup.get_plugin_directory()).args(["--listen", "127.0.0.1:0"]);
    let mut process = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut stdout = BufReader::new(process.stdout.take().unwrap()).lines();
    let listening_line = timeout(4 * TIMEOUT, stdout.next_line()).await.unwrap().unwrap().unwrap();
    let client = Client::new(Binding::JsonRpc, listening_line.trim_start_matches("Listening on "), "");

    // Each task logs 800 kB, so together they overflow the pipe, the batch being written and the log queue.
    let lines = vec![json!({ "data": { "op": "log", "text": "x".repeat(16_000) } }); 50];
    for _ in 0..12 {
        assert_eq!(get_state(&client.send_message(build_message(lines.clone().into())).await), "completed");
    }

    let mut stderr = BufReader::new(process.stderr.take().unwrap()).lines();
    while !timeout(TIMEOUT, stderr.next_line()).await.unwrap().unwrap().unwrap().contains("log lines were lost") {}
}
