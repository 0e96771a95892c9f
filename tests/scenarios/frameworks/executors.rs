//! `Agent.from_executor` and `Agent.fromExecutor`, with an executor that runs the steps in each message's metadata.

use reqwest::Method;
use serde_json::{Value, json};
use warren_tests::{Client, Host, address_to_task, build_message, build_text_message, get_state, get_status_text};

use super::fixture::{Project, create_caller, get_last_artifact_text};

const EXTENSION_URI: &str = "https://example.com/extension";

#[derive(Clone, Copy, PartialEq)]
enum Sdk {
    PythonV1,
    PythonV03,
    JsV1,
    JsV03,
}

fn add_steps(mut message: Value, steps: Value) -> Value {
    message["metadata"] = json!({ "steps": steps });
    message
}

fn build_status(state: &str, text: &str) -> Value {
    json!({ "op": "status", "state": state, "text": text })
}

async fn run_steps(client: &Client, steps: Value) -> Value {
    client.send_message(add_steps(build_text_message("start"), steps)).await
}

fn assert_status(task: &Value, expected_state: &str, expected_text: &str) {
    assert!(get_state(task) == expected_state && get_status_text(task).contains(expected_text), "{task}");
}

fn get_context_description(task: &Value) -> &Value {
    &task["artifacts"].as_array().and_then(|artifacts| artifacts.last()).expect("an artifact")["parts"][0]["data"]
}

async fn check_card(client: &Client) {
    let response =
        client.build_request(Method::GET, "/.well-known/agent-card.json").header("a2a-version", "1.0").send();
    let card: Value = response.await.unwrap().json().await.unwrap();
    assert_eq!([&card["name"], &card["version"], &card["provider"]["organization"]], ["Scripted", "2.0.0", "Example"]);
    assert_eq!(card["capabilities"]["extensions"], json!([{ "uri": EXTENSION_URI, "params": { "level": 2 } }]));
    let expected = json!([
        { "id": "run", "name": "Run", "description": "Runs steps", "tags": ["test"], "examples": ["Run these"] },
        { "id": "draw", "name": "Draw", "description": "Draws", "tags": ["test"], "outputModes": ["image/png"] },
    ]);
    assert_eq!(card["skills"], expected);
}

async fn check_parts_and_context(client: &Client, sdk: Sdk) {
    let mut parts = json!([
        { "text": "é🐇", "metadata": { "language": "fr" } },
        { "text": "" },
        { "raw": "AP/+gA==", "mediaType": "application/octet-stream", "filename": "data.bin" },
        { "url": "https://example.com/a.png", "mediaType": "image/png" },
        { "data": { "list": [1, 2.5, null, true], "nested": { "key": "value" } } },
        { "data": [1, "two"] },
    ]);
    let steps = json!([{ "op": "task" }, { "op": "echo" }, { "op": "describe" }, build_status("completed", "Done")]);
    let mut request_message = add_steps(build_message(parts.clone()), steps);
    request_message["extensions"] = json!([EXTENSION_URI]);
    let client = client.clone().header("a2a-extensions", EXTENSION_URI);
    let response =
        client.call_method("SendMessage", json!({ "message": request_message, "metadata": { "trace": "abc" } })).await;
    let task = &response.unwrap()["task"];
    assert_status(task, "completed", "Done");

    if matches!(sdk, Sdk::PythonV03 | Sdk::JsV03) {
        parts[5] = json!({ "data": { "value": [1, "two"] }, "metadata": { "data_part_compat": true } });
    }
    let expected = json!({
        "artifactId": "echo", "name": "Echo", "parts": parts, "metadata": { "count": 1 }, "extensions": [EXTENSION_URI],
    });
    assert_eq!(task["artifacts"][0], expected);
    let mut expected = json!({ "user": "alice", "isAuthenticated": true, "extensions": [EXTENSION_URI], "task": null });
    // Its `RequestContext` has no request.
    if sdk != Sdk::JsV03 {
        expected["requestMetadata"] = json!({ "trace": "abc" });
    }
    assert_eq!(*get_context_description(task), expected);
}

async fn check_later_turns(client: &Client, sdk: Sdk) {
    let steps = json!([
        { "op": "task" },
        { "op": "status", "state": "working", "metadata": { "step": 1 } },
        { "op": "chunk", "text": "draft" },
        build_status("input-required", "Which?"),
    ]);
    let task = run_steps(client, steps).await;
    assert_status(&task, "input-required", "Which?");

    let steps = json!([{ "op": "task" }, { "op": "describe" }, build_status("auth-required", "Sign in")]);
    let events = client
        .stream_message(address_to_task(&task, add_steps(build_text_message("This"), steps)))
        .await
        .collect_remaining()
        .await;
    let chunk_count = events.iter().filter(|event| event["artifactUpdate"].is_object()).count();
    assert_eq!(chunk_count, 1, "publishing the restored task must not repeat its artifact: {events:?}");
    let task = client.get_task(&task).await;
    assert_status(&task, "auth-required", "Sign in");
    // As each SDK's own server presents them.
    let (question, history) = match sdk {
        Sdk::PythonV1 => (json!("Which?"), json!(["start"])),
        Sdk::PythonV03 => (json!(null), json!(["start", "Which?", "This"])),
        Sdk::JsV1 | Sdk::JsV03 => (json!("Which?"), json!(["start", "Which?", "This"])),
    };
    let expected = json!({
        "state": "input-required", "question": question, "metadata": { "step": 1 }, "history": history, "artifacts": ["draft"],
    });
    assert_eq!(get_context_description(&task)["task"], expected);

    let steps = json!([{ "op": "describe" }, build_status("completed", "Done")]);
    let task = client.send_message(address_to_task(&task, add_steps(build_text_message("Token"), steps))).await;
    assert_status(&task, "completed", "Done");
    let restored = &get_context_description(&task)["task"];
    assert_eq!((&restored["state"], &restored["metadata"]), (&json!("auth-required"), &json!({ "step": 1 })));
}

async fn check_outcomes(client: &Client) {
    let request_message = add_steps(build_text_message("start"), json!([{ "op": "reply", "text": "Hello" }]));
    let reply = &client.call_method("SendMessage", json!({ "message": request_message })).await.unwrap()["message"];
    assert_eq!((&reply["parts"], &reply["metadata"]), (&json!([{ "text": "Hello" }]), &json!({ "count": 1 })));

    let raise = json!({ "op": "raise", "text": "out of range" });
    let cases = [
        (json!([build_status("rejected", "No")]), "rejected", "No"),
        (json!([build_status("failed", "Broken")]), "failed", "Broken"),
        (json!([{ "op": "status", "state": "canceled" }]), "failed", "the executor canceled the task"),
        (json!([build_status("working", "Busy")]), "failed", "the executor returned without"),
        (json!([{ "op": "task" }, raise]), "failed", "out of range"),
        (json!([build_status("completed", "Done"), raise]), "completed", "Done"),
        (json!([build_status("auth-required", "Sign in"), { "op": "wait" }]), "auth-required", "Sign in"),
    ];
    for (steps, expected_state, expected_text) in cases {
        assert_status(&run_steps(client, steps).await, expected_state, expected_text);
    }

    let steps = json!([
        { "op": "chunk", "text": "a", "append": true },
        { "op": "chunk", "text": "b", "append": true },
        { "op": "chunk", "append": true, "last": true },
        build_status("completed", "Done"),
        { "op": "chunk", "text": "dropped" },
    ]);
    assert_eq!(get_last_artifact_text(&run_steps(client, steps).await), "ab");
}

async fn check_streaming_and_cancel(host: &Host, client: &Client) {
    let steps =
        json!([{ "op": "task" }, build_status("working", "Busy"), { "op": "chunk", "text": "a" }, { "op": "wait" }]);
    let mut events = client.stream_message(add_steps(build_text_message("start"), steps)).await;
    let task = events.next().await["task"].take();
    // The executor has not returned, so these events were not buffered until the end of the turn.
    while get_status_text(&events.next().await["statusUpdate"]) != "Busy" {}
    assert_eq!(events.next().await["artifactUpdate"]["artifact"]["parts"], json!([{ "text": "a" }]));
    client.cancel_task(&task).await.unwrap();
    assert_eq!(get_state(&events.next().await["statusUpdate"]), "canceled");
    host.wait_for_log(&format!("Canceled task {}", task["id"].as_str().unwrap())).await;
}

async fn check_adapter(sdk: Sdk) {
    let is_python = matches!(sdk, Sdk::PythonV1 | Sdk::PythonV03);
    let project = Project::create(if is_python { "python-executor" } else { "ts-executor" }).await;
    project.use_guest(if is_python { "executor-py" } else { "executor-js" });
    match sdk {
        Sdk::PythonV1 => {}
        Sdk::PythonV03 => project.write_file("pyproject.toml", "[project]\ndependencies = ['a2a-sdk==0.3.26']\n"),
        Sdk::JsV1 => project.copy_guest_file("executor-js/sdk-v1.js", "sdk.js"),
        Sdk::JsV03 => project.copy_guest_file("executor-js/sdk-v03.js", "sdk.js"),
    }
    let host = project.build_and_serve("").await;
    let client = create_caller(&host, "alice");
    check_card(&client).await;
    check_parts_and_context(&client, sdk).await;
    check_later_turns(&client, sdk).await;
    check_outcomes(&client).await;
    check_streaming_and_cancel(&host, &client).await;
}

#[tokio::test]
async fn js_v1() {
    check_adapter(Sdk::JsV1).await;
}

#[tokio::test]
#[ignore = "slow: make test-all"]
async fn slow_js_v03() {
    check_adapter(Sdk::JsV03).await;
}

#[tokio::test]
#[ignore = "slow: make test-all"]
async fn slow_python_v1() {
    check_adapter(Sdk::PythonV1).await;
}

#[tokio::test]
#[ignore = "slow: make test-all"]
async fn slow_python_v03() {
    check_adapter(Sdk::PythonV03).await;
}
