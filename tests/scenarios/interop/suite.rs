//! Runs every A2A operation through one client on one binding, at each kind of base path.

use serde_json::{Value, json};
use warren_tests::{address_to_task, build_message, get_state, get_status_text, get_texts};

use super::{
    fixture::{BASE_PATHS, Fixture},
    sdk_client::SdkClient,
};
use crate::protocol::script::{build_completing_message, build_end_op, build_input_required_message, build_script};

/// With `V03` the host serves only 0.3, so a 1.x client has to fall back.
#[derive(Clone, Copy, PartialEq)]
pub enum Version {
    V1,
    V03,
}

pub async fn run_suite(mut sdk: impl SdkClient, binding: &str, version: Version) {
    let sdk = &mut sdk;
    let mut fixture = Fixture::start(if version == Version::V03 { r#"a2a_versions = ["0.3"]"# } else { "" }).await;
    for (path, key) in BASE_PATHS {
        println!("at {path:?}");
        let card =
            sdk.call_method("connect", json!({ "url": fixture.get_url(path), "binding": binding, "key": key })).await;
        assert_eq!((&card["name"], &card["skills"][0]["id"]), (&json!("Café"), &json!("probe")));
        if key.is_some() {
            assert_eq!(sdk.call_method("GetExtendedAgentCard", json!({})).await["description"], "For members");
        }

        check_part_kinds(sdk).await;
        check_streaming(sdk).await;
        check_input_required_with_subscription(sdk).await;
        check_cancellation(sdk).await;
        check_push_configs(sdk, &mut fixture).await;
        check_errors(sdk).await;
        if version == Version::V1 {
            check_pagination(sdk).await;
        }

        if key.is_some() {
            sdk.call_method("connect", json!({ "url": fixture.get_url(path), "binding": binding, "key": "wrong" }))
                .await;
            let error = sdk
                .try_call_method("SendMessage", json!({ "message": build_completing_message() }))
                .await
                .unwrap_err()
                .to_lowercase();
            assert!(["401", "authenticat", "credential"].iter().any(|fragment| error.contains(fragment)), "{error}");
        }
    }
}

fn build_id_params(task: &Value) -> Value {
    json!({ "id": task["id"] })
}

async fn send_message(sdk: &mut impl SdkClient, message: Value) -> Value {
    sdk.call_method("SendMessage", json!({ "message": message })).await["task"].take()
}

/// Reads the open stream to its end.
async fn collect_events(sdk: &mut impl SdkClient) -> Vec<Value> {
    let mut events = Vec::new();
    while let event @ Value::Object(_) = sdk.call_method("next", Value::Null).await {
        events.push(event);
    }
    events
}

fn get_last_state(events: &[Value]) -> String {
    get_state(&events.last().expect("an event")["statusUpdate"])
}

async fn assert_error(sdk: &mut impl SdkClient, method: &str, params: Value, name: &str) {
    let error = sdk.try_call_method(method, params).await.expect_err(method);
    assert!(error.split(':').next().unwrap().ends_with(name), "{method} gave {error}, not {name}");
}

async fn check_part_kinds(sdk: &mut impl SdkClient) {
    let parts = [
        json!({ "text": "Grüße, 世界", "metadata": { "snake_case": "kept" } }),
        json!({ "data": { "half": 0.5, "list": [true, "x"] } }),
        json!({ "raw": "AP/+", "filename": "a.bin", "mediaType": "image/png" }),
        json!({ "url": "urn:warren:test:file", "mediaType": "text/csv" }),
    ];
    let task =
        send_message(sdk, build_message(json!([&[json!({ "data": { "op": "echo" } })], &parts[..]].concat()))).await;
    assert_eq!(get_state(&task), "completed");
    assert_eq!(task["artifacts"][0]["parts"], json!(parts));
    assert_eq!(sdk.call_method("GetTask", build_id_params(&task)).await, task);

    let reply =
        sdk.call_method("SendMessage", json!({ "message": build_script(&[build_end_op("reply", "Hi")]) })).await;
    assert_eq!(get_texts(&reply["message"]), ["Hi"]);
}

async fn check_streaming(sdk: &mut impl SdkClient) {
    let chunks = json!({ "op": "stream", "chunks": ["a", "b", "c"] });
    let first_event = sdk
        .call_method(
            "SendStreamingMessage",
            json!({ "message": build_script(&[chunks, build_end_op("completed", "Done")]) }),
        )
        .await;
    let events = collect_events(sdk).await;
    let updates = events.iter().filter_map(|event| event.get("artifactUpdate"));
    let chunks: Vec<_> = updates.filter(|update| update["artifact"]["name"] != "result").collect();
    assert_eq!(chunks.iter().flat_map(|chunk| get_texts(&chunk["artifact"])).collect::<String>(), "abc");
    assert!(chunks.iter().all(|chunk| chunk["taskId"] == first_event["task"]["id"]));
    assert!(chunks[0]["append"] != true && chunks[1]["append"] == true && chunks.last().unwrap()["lastChunk"] == true);
    assert_eq!(get_last_state(&events), "completed");

    sdk.call_method("SendStreamingMessage", json!({ "message": build_input_required_message() })).await;
    assert_eq!(get_last_state(&collect_events(sdk).await), "input-required");
}

async fn check_input_required_with_subscription(sdk: &mut impl SdkClient) {
    let task = send_message(sdk, build_input_required_message()).await;
    assert_eq!([get_state(&task), get_status_text(&task)], ["input-required", "Which city?"]);
    assert_eq!(sdk.call_method("SubscribeToTask", build_id_params(&task)).await["task"]["status"], task["status"]);

    let final_task = send_message(sdk, address_to_task(&task, build_completing_message())).await;
    assert_eq!([get_state(&final_task), get_status_text(&final_task)], ["completed", "Booked"]);
    assert_eq!((&final_task["id"], &final_task["contextId"]), (&task["id"], &task["contextId"]));
    assert_eq!(collect_events(sdk).await.last().unwrap()["statusUpdate"]["status"], final_task["status"]);

    let history = final_task["history"].as_array().unwrap();
    assert_eq!(
        history.iter().map(|message| &message["role"]).collect::<Vec<_>>(),
        ["ROLE_USER", "ROLE_AGENT", "ROLE_USER"]
    );
    let truncated_task = sdk.call_method("GetTask", json!({ "id": task["id"], "historyLength": 1 })).await;
    assert_eq!(truncated_task["history"], json!(history[2..]));
}

async fn check_cancellation(sdk: &mut impl SdkClient) {
    let sleep_message = build_script(&[json!({ "op": "sleep", "ms": 600_000 })]);
    let params = json!({ "message": sleep_message, "configuration": { "returnImmediately": true } });
    let task = sdk.call_method("SendMessage", params).await["task"].take();
    sdk.call_method("SubscribeToTask", build_id_params(&task)).await;
    assert_eq!(get_state(&sdk.call_method("CancelTask", build_id_params(&task)).await), "canceled");
    assert_eq!(get_last_state(&collect_events(sdk).await), "canceled");
    assert_error(sdk, "CancelTask", build_id_params(&task), "TaskNotCancelableError").await;
}

async fn check_push_configs(sdk: &mut impl SdkClient, fixture: &mut Fixture) {
    let task = send_message(sdk, build_input_required_message()).await;
    let config_key = json!({ "taskId": task["id"], "id": "hook" });
    let config = json!({ "taskId": task["id"], "id": "hook", "url": fixture.webhook.url, "token": "hook-token" });
    let created_config = sdk.call_method("CreateTaskPushNotificationConfig", config.clone()).await;
    assert!(["taskId", "id", "url"].iter().all(|key| created_config[key] == config[key]), "{created_config}");
    assert_eq!(sdk.call_method("GetTaskPushNotificationConfig", config_key.clone()).await, created_config);
    let page = sdk.call_method("ListTaskPushNotificationConfigs", json!({ "taskId": task["id"] })).await;
    assert_eq!(page["configs"], json!([created_config]));

    send_message(sdk, address_to_task(&task, build_completing_message())).await;
    fixture.assert_completion_pushed(&task).await;
    sdk.call_method("DeleteTaskPushNotificationConfig", config_key.clone()).await;
    assert_error(sdk, "GetTaskPushNotificationConfig", config_key, "TaskNotFoundError").await;

    let inline_config = json!({ "taskPushNotificationConfig": { "url": fixture.webhook.url, "token": "hook-token" } });
    let response = sdk
        .call_method("SendMessage", json!({ "message": build_completing_message(), "configuration": inline_config }))
        .await;
    fixture.assert_completion_pushed(&response["task"]).await;
}

async fn check_errors(sdk: &mut impl SdkClient) {
    for method in ["GetTask", "SubscribeToTask"] {
        assert_error(sdk, method, json!({ "id": "none" }), "TaskNotFoundError").await;
    }
    let late_message =
        address_to_task(&send_message(sdk, build_completing_message()).await, build_completing_message());
    for method in ["SendMessage", "SendStreamingMessage"] {
        assert_error(sdk, method, json!({ "message": late_message }), "UnsupportedOperationError").await;
    }
}

async fn check_pagination(sdk: &mut impl SdkClient) {
    let waiting_task = send_message(sdk, build_input_required_message()).await;
    let context = &waiting_task["contextId"];
    let mut sibling = build_completing_message();
    sibling["contextId"] = context.clone();
    let final_task = send_message(sdk, sibling).await;

    let first_page = sdk.call_method("ListTasks", json!({ "contextId": context, "pageSize": 1 })).await;
    assert_eq!(first_page["totalSize"], 2);
    let params = json!({ "contextId": context, "pageSize": 1, "pageToken": first_page["nextPageToken"] });
    let second_page = sdk.call_method("ListTasks", params).await;
    let listed_ids = [&first_page["tasks"][0]["id"], &second_page["tasks"][0]["id"]];
    assert!(
        listed_ids.contains(&&waiting_task["id"]) && listed_ids.contains(&&final_task["id"]),
        "{first_page} {second_page}"
    );

    let filtered_page =
        sdk.call_method("ListTasks", json!({ "contextId": context, "status": "TASK_STATE_INPUT_REQUIRED" })).await;
    assert_eq!((&filtered_page["totalSize"], &filtered_page["tasks"][0]["id"]), (&json!(1), &waiting_task["id"]));
}
