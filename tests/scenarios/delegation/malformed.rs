//! Peers whose responses violate the protocol.

use axum::{
    http::header,
    response::{IntoResponse as _, Response},
};
use serde_json::{Value, json};
use warren_tests::{Host, Setup, assert_op_error, run_op, try_run_op};

use super::support::{build_result_response, start_agent, start_host_with_peers, start_json_rpc_agent};
use crate::{commands::run_warren, services::stub::build_sse_response};

/// Results whose answer is `42`, as JSON text, since some are not representable as a `Value`.
const MALFORMED_RESULTS: [&str; 9] = [
    r#"{"task":{"id":"t","contextId":7,"metadata":[],"history":"none",
        "status":{"state":"TASK_STATE_COMPLETED","timestamp":"yesterday"},
        "artifacts":[null,{"artifactId":"a","name":1,"extensions":{},"parts":[{"text":"42","metadata":"x"}]}]}}"#,
    r#"{"task":{"id":1,"status":{"state":"completed","message":{"role":"assistant","parts":[null,{"text":"42"}]}}}}"#,
    r#"{"task":{"id":"t","context_id":"c","contextId":"c","status":{"state":3,"message":5},
        "artifacts":[{"parts":[{"text":"4","url":"","raw":"","data":null},{"text":"2","mediaType":{}}]}]}}"#,
    r#"{"task":{"status":"completed","metadata":{"\ud800":1e999},"artifacts":{"parts":{"text":"42"}}}}"#,
    r#"{"task":{"id":"t","status":{"state":"TASK_STATE_COMPLETED","message":"42","timestamp":1700000000}}}"#,
    r#"{"message":{"messageId":null,"parts":["42"],"referenceTaskIds":[1]},"task":null}"#,
    r#"{"id":"t","status":{"state":"completed"},"artifacts":[{"artifactId":"a","parts":[{"type":"text","text":"42"}]}]}"#,
    r#"{"kind":"message","role":"agent","parts":[{"text":"42"}]}"#,
    r#"{"kind":"task","id":"t","status":{"state":"completed","message":{"parts":[{"kind":"text"}]}},
        "artifacts":[{"parts":[{"kind":"file","file":{"bytes":"!"}},{"kind":"text","text":"42"}]}]}"#,
];

fn build_send_op(address: &str, text: impl ToString) -> Value {
    json!({ "op": "send", "address": address, "text": text.to_string() })
}

fn build_task(state: &str, texts: &[&str]) -> Value {
    let parts = Value::from_iter(texts.iter().map(|text| json!({ "text": text })));
    json!({ "id": "t/1", "contextId": "c", "status": { "state": state }, "artifacts": [{ "parts": parts }] })
}

#[tokio::test]
async fn malformed_fields_do_not_lose_the_answer() {
    for version in ["1.0", "0.3"] {
        let agent = start_json_rpc_agent(version, false, |request| {
            let text = request.parse_json()["params"]["message"]["parts"][0]["text"].take();
            let index: usize = text.as_str().unwrap().parse().unwrap();
            format!(r#"{{"result":{},"error":null}}"#, MALFORMED_RESULTS[index]).into_response()
        })
        .await;
        let host = start_host_with_peers(&[&agent.url]).await;
        let mut report = Value::Null;
        for (index, result) in MALFORMED_RESULTS.iter().enumerate() {
            report = run_op(&host.create_agent_client("probe"), build_send_op(&agent.url, index)).await;
            assert_eq!((&report["state"], &report["text"]), (&json!("completed"), &json!("42")), "{result}");
        }
        assert_eq!(report["artifacts"][0]["parts"][0]["data"], json!({ "kind": "file", "file": { "bytes": "!" } }));
    }
}

#[tokio::test]
async fn unknown_events_are_skipped_and_an_unreadable_event_is_recovered_by_polling() {
    let agent = start_agent("HTTP+JSON", "1.1", true, |request| {
        let build_chunk = |text, append| json!({ "artifactUpdate": { "artifact": { "parts": [{ "text": text }] }, "append": append } });
        let build_status = |state| json!({ "statusUpdate": { "taskId": "t/1", "status": { "state": state } } });
        if request.target == "/tasks/t%2F1" {
            return axum::Json(build_task("TASK_STATE_COMPLETED", &["4", "2"])).into_response();
        }
        let second_event = match request.parse_json()["message"]["parts"][0]["text"].as_str().unwrap() {
            "unknown" => build_chunk("2", true),
            "unreadable" => json!("{\"artifactUpdate\": {"),
            _ => json!({ "error": { "code": 400, "status": "FAILED_PRECONDITION", "message": "out of stock" } }),
        };
        let events = [
            build_status("TASK_STATE_PAUSED"),
            build_chunk("4", false),
            json!({ "progressUpdate": { "percent": 50 } }),
            second_event,
            build_status("TASK_STATE_COMPLETED"),
        ];
        build_sse_response(&events, false)
    })
    .await;
    let host = start_host_with_peers(&[&agent.url]).await;
    let client = host.create_agent_client("probe");
    for (text, request_count) in [("unknown", 2), ("unreadable", 4)] {
        let report = run_op(&client, build_send_op(&agent.url, text)).await;
        assert_eq!((&report["state"], &report["text"]), (&json!("completed"), &json!("42")), "{text}");
        assert_eq!(agent.get_requests().len(), request_count, "{text}");
    }
    assert_eq!(agent.get_requests()[1].get_header("a2a-version"), "1.1");
    let (succeeded, _, stderr) = run_warren(&host, &["send", &agent.url, "error"], "").await;
    assert!(!succeeded && stderr.contains("out of stock"), "{stderr}");
}

#[tokio::test]
async fn unknown_state_of_a_polled_task_is_an_error_that_names_it() {
    let agent = start_json_rpc_agent("0.3", false, |_| build_result_response(build_task("unknown", &[]))).await;
    let host = start_host_with_peers(&[&agent.url]).await;
    let result = try_run_op(&host.create_agent_client("probe"), build_send_op(&agent.url, "hi")).await;
    assert_op_error(&result, "invalid", "`status.state` is \"unknown\"");
}

/// Encodes a length-delimited protobuf field.
fn encode_field(number: u32, contents: &[&[u8]]) -> Vec<u8> {
    let mut output = Vec::new();
    prost::encoding::bytes::encode(number, &contents.concat(), &mut output);
    output
}

fn build_grpc_response(length: usize, message: &[u8]) -> Response {
    let body = [&[0][..], &u32::try_from(length).unwrap().to_be_bytes(), message].concat();
    ([(header::CONTENT_TYPE, "application/grpc")], body).into_response()
}

#[tokio::test]
async fn malformed_protobuf_fields_do_not_lose_the_answer_and_the_key_is_redacted() {
    const KEY: &str = "key-of-the-operator";
    const INVALID: &[u8] = &[0xff; 3];
    let part = encode_field(4, &[&encode_field(1, &[b"42 ", KEY.as_bytes()]), &encode_field(5, &[INVALID])]);
    let status = encode_field(3, &[&[0x08, 3], &encode_field(3, &[INVALID])]);
    let artifact = encode_field(4, &[&encode_field(2, &[INVALID]), &part]);
    let task = encode_field(1, &[&encode_field(1, &[b"t"]), &status, &artifact, &encode_field(5, &[INVALID])]);
    let redacted_answer = format!("42 {}\n", "*".repeat(KEY.len()));
    for (declared_length, expected_success, expected_output) in [
        (task.len(), true, &*redacted_answer),
        (task.len() + 1, false, "ended without `grpc-status`"),
        (1 << 30, false, "larger than the limit"),
    ] {
        let task = task.clone();
        let agent = start_agent("GRPC", "1.0", true, move |_| build_grpc_response(declared_length, &task)).await;
        let (succeeded, stdout, stderr) =
            run_warren(&Setup::new(&[]), &["send", &agent.url, "--key", KEY, "hi"], "").await;
        assert!(
            succeeded == expected_success && (stdout == expected_output || stderr.contains(expected_output)),
            "{stdout}{stderr}"
        );
    }
}

#[tokio::test]
async fn host_infers_the_kind_of_a_0_3_part() {
    let host = Host::start_with_plugins(&["echo"]).await;
    let send_parts = async |parts: Value| -> Value {
        let params = json!({ "message": { "role": "user", "parts": parts } });
        let body = json!({ "jsonrpc": "2.0", "id": 1, "method": "message/send", "params": params });
        reqwest::Client::new().post(&host.url).json(&body).send().await.unwrap().json().await.unwrap()
    };
    let response =
        send_parts(json!([{ "text": "abc" }, { "file": { "bytes": "aGk=" } }, { "data": { "n": 1 } }])).await;
    let expected_parts = json!([
        { "kind": "text", "text": "abc" },
        { "kind": "file", "file": { "bytes": "aGk=" } },
        { "kind": "data", "data": { "n": 1 } },
    ]);
    assert_eq!(response["result"]["artifacts"][0]["parts"], expected_parts, "{response}");
    assert_eq!(send_parts(json!([{}])).await["error"]["code"], -32602);
}
