//! `/mcp` through the official client.

use serde_json::{Value, json};
use warren_tests::ChildProcess;

use super::{BOB, build_probe_arguments, start_host};
use crate::delegation::{LONG_WAIT_MS, start_peer, wait_for_tasks};

/// Returns the tool's result and the progress notifications that preceded it.
async fn call_tool(client: &mut ChildProcess, name: &str, arguments: Value) -> (Value, Vec<Value>) {
    client.write_line(json!({ "name": name, "arguments": arguments })).await;
    let mut progress = Vec::new();
    loop {
        match client.read_json_line().await {
            line if line["progress"].is_number() => progress.push(line),
            result => return (result, progress),
        }
    }
}

async fn run_official_client(mode: &str, revision: &str) {
    let host = start_host().await;
    let mut client = start_peer("node", "mcp-client.mjs", &[&format!("{}/mcp", host.url), mode, BOB]);
    assert_eq!(client.read_json_line().await, revision);

    client.write_line(json!("list")).await;
    let tools = client.read_json_line().await["tools"].as_array().unwrap().clone();
    let names: Vec<_> = tools.iter().map(|tool| tool["name"].as_str().unwrap()).collect();
    let expected = "echo mirror_reverse-text turn_round turn_round_2 probe probe-other reverse_reverse-text tick";
    assert_eq!(names.join(" "), expected);
    let list_input_properties =
        |tool: &Value| ["message", "data", "files"].map(|name| tool["inputSchema"]["properties"][name].is_object());
    assert_eq!(
        [list_input_properties(&tools[0]), list_input_properties(&tools[1]), list_input_properties(&tools[7])],
        [[true; 3], [true, false, false], [true, true, false]]
    );

    let (reverse_result, _) =
        call_tool(&mut client, "turn_round_2", json!({ "message": "abc", "task_id": "", "data": {} })).await;
    assert_eq!(
        (&reverse_result["content"], &reverse_result["isError"]),
        (&json!([{ "type": "text", "text": "cba" }]), &json!(false))
    );
    let task = host
        .create_client("")
        .bearer(BOB)
        .get_task(&json!({ "id": reverse_result["structuredContent"]["task_id"] }))
        .await;
    assert_eq!(task["metadata"]["warren"]["skill"], "turn.round");
    assert_eq!(call_tool(&mut client, "tick", json!({ "data": { "chunks": 3 } })).await.0["content"][0]["text"], "123");

    let files = json!([
        { "raw": "AQID", "mediaType": "image/png" },
        { "raw": "AQID", "mediaType": "audio/wav" },
        { "raw": "AQID", "mediaType": "application/pdf", "filename": "a b.pdf" },
        { "url": "https://example.com/a.csv", "mediaType": "text/csv", "filename": "a.csv" },
    ]);
    let (echo_result, _) = call_tool(&mut client, "echo", json!({ "data": { "n": 1 }, "files": files })).await;
    let content = json!([
        { "type": "text", "text": r#"{"n":1}"# },
        { "type": "image", "data": "AQID", "mimeType": "image/png" },
        { "type": "audio", "data": "AQID", "mimeType": "audio/wav" },
        { "type": "resource", "resource": { "uri": "attachment:a%20b.pdf", "mimeType": "application/pdf", "blob": "AQID" } },
        { "type": "resource_link", "uri": "https://example.com/a.csv", "name": "a.csv", "mimeType": "text/csv" },
    ]);
    assert_eq!((&echo_result["content"], &echo_result["structuredContent"]["data"]), (&content, &json!([{ "n": 1 }])));

    let input_required_ops = json!([{ "op": "working", "text": "looking" }, { "op": "end", "state": "input-required", "text": "Which day?" }]);
    let (question_result, progress) = call_tool(&mut client, "probe", build_probe_arguments(input_required_ops)).await;
    assert!(progress.iter().any(|line| line["message"] == "looking"), "{progress:?}");
    assert!(progress.is_sorted_by(|previous, next| previous["progress"].as_u64() < next["progress"].as_u64()));
    let summary = &question_result["structuredContent"];
    let id = question_result["structuredContent"]["task_id"].as_str().unwrap();
    assert_eq!((&summary["state"], &question_result["isError"]), (&json!("input-required"), &json!(false)));
    assert!(summary["text"].as_str().is_some_and(|text| text.starts_with("Which day?") && text.contains(id)));
    let answer_arguments =
        json!({ "task_id": id, "data": { "op": "task" }, "metadata": { "trace_id": "t-1", "skill": "other" } });
    let (answer_result, _) = call_tool(&mut client, "probe", answer_arguments).await;
    let task_info = &answer_result["structuredContent"]["data"][1]["ok"];
    assert_eq!((&task_info["id"], &task_info["caller"]), (&json!(id), &json!("bob")));
    assert_eq!(task_info["requestMetadata"], json!({ "trace_id": "t-1", "skill": "probe" }));

    for (tool, arguments, cause) in [
        ("probe", json!({ "data": { "op": "throw", "text": "out of luck" } }), "out of luck"),
        ("secret", json!({ "message": "abc" }), "admin"),
        ("echo", json!({}), "give `message`"),
        ("echo", json!({ "mesage": "abc" }), "mesage"),
        ("echo", json!({ "message": "abc", "task_id": id }), "Task not found"),
        ("tick", json!({ "files": [{ "raw": "AQID", "mediaType": "image/png" }] }), "image/png"),
    ] {
        let (result, _) = call_tool(&mut client, tool, arguments).await;
        assert!(
            result["isError"] == true && result["content"][0]["text"].as_str().unwrap().contains(cause),
            "{result}"
        );
    }
    assert!(
        call_tool(&mut client, "nonsense", json!({})).await.0["thrown"]
            .as_str()
            .unwrap()
            .contains("no tool \"nonsense\"")
    );

    let hanging_arguments = build_probe_arguments(json!([{ "op": "working" }, { "op": "sleep", "ms": LONG_WAIT_MS }]));
    client.write_line(json!({ "name": "probe", "arguments": hanging_arguments })).await;
    assert!(client.read_json_line().await["progress"].is_number());
    client.write_line(json!("abort")).await;
    wait_for_tasks(&host.create_client("").bearer(BOB), "canceled", 1).await;
}

#[tokio::test]
async fn official_client_works_with_a_handshake() {
    run_official_client("legacy", "2025-11-25").await;
}

#[tokio::test]
async fn official_client_works_without_a_handshake() {
    run_official_client("auto", "2026-07-28").await;
}
