//! ListTasks, which 0.3 lacks.

use std::time::Duration;

use serde_json::{Value, json};
use warren_tests::{Binding, Host, address_to_task, build_text_message, client::for_each_binding};

use super::{assert_invalid_params, script::build_input_required_message};

fn get_task_ids(tasks: &Value) -> Vec<&Value> {
    tasks.as_array().unwrap().iter().map(|task| &task["id"]).collect()
}

#[tokio::test]
async fn tasks_are_listed_newest_first_with_filters_and_pages() {
    let host = Host::start_with_plugins(&["probe"]).await;
    let mut tasks = Vec::new();
    for (context, mut message) in [
        ("a&b", build_input_required_message()),
        ("other", build_text_message("x")),
        ("a&b", build_input_required_message()),
        ("a&b", build_text_message("x")),
    ] {
        message["contextId"] = context.into();
        tasks.push(host.create_client("").send_message(message).await);
        // Timestamps are in milliseconds, and must differ.
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
    host.create_client("").send_message(address_to_task(&tasks[0], build_text_message("Oslo"))).await;
    let [continued_id, other_id, waiting_id, completed_id] = [0, 1, 2, 3].map(|index| &tasks[index]["id"]);

    for_each_binding(Binding::V1, async |binding| {
        let list_tasks = async |params: Value| {
            host.create_client("").with_binding(binding).call_method("ListTasks", params).await.unwrap()
        };
        let full_page = list_tasks(json!({})).await;
        assert_eq!(get_task_ids(&full_page["tasks"]), [continued_id, completed_id, waiting_id, other_id]);
        assert_eq!(
            [&full_page["totalSize"], &full_page["pageSize"], &full_page["nextPageToken"]],
            [&json!(4), &json!(50), &json!("")]
        );
        assert_eq!(full_page["tasks"][0].get("artifacts"), None);

        let projected_page = list_tasks(json!({ "includeArtifacts": true, "historyLength": 0 })).await;
        assert!(
            projected_page["tasks"][0]["artifacts"].is_array() && projected_page["tasks"][0]["history"].is_null(),
            "{projected_page}"
        );

        let since = &tasks[2]["status"]["timestamp"];
        for (filter, expected) in [
            (json!({ "contextId": "a&b" }), vec![continued_id, completed_id, waiting_id]),
            (json!({ "status": "TASK_STATE_INPUT_REQUIRED" }), vec![waiting_id]),
            (json!({ "statusTimestampAfter": since }), vec![continued_id, completed_id, waiting_id]),
            (json!({ "contextId": "a&b", "status": "TASK_STATE_COMPLETED" }), vec![continued_id, completed_id]),
            (json!({ "contextId": "none" }), vec![]),
        ] {
            let page = list_tasks(filter.clone()).await;
            assert_eq!(
                (&page["totalSize"], get_task_ids(&page["tasks"])),
                (&json!(expected.len()), expected),
                "{filter}"
            );
        }

        let first_page = list_tasks(json!({ "pageSize": 3 })).await;
        let second_page = list_tasks(json!({ "pageSize": 3, "pageToken": first_page["nextPageToken"] })).await;
        assert_eq!(
            [get_task_ids(&first_page["tasks"]), get_task_ids(&second_page["tasks"])],
            [vec![continued_id, completed_id, waiting_id], vec![other_id]]
        );
        assert_eq!([&second_page["totalSize"], &second_page["nextPageToken"]], [&json!(4), &json!("")]);
    })
    .await;
}

#[tokio::test]
async fn invalid_pagination_parameter_is_named_in_the_error() {
    let host = Host::start_with_plugins(&["echo"]).await;
    for_each_binding(Binding::V1, async |binding| {
        for (field, value) in [
            ("pageSize", json!(0)),
            ("pageSize", json!(101)),
            ("pageSize", json!(-1)),
            ("pageToken", json!("made up")),
            ("historyLength", json!(-1)),
        ] {
            assert_invalid_params(
                host.create_client("").with_binding(binding).call_method("ListTasks", json!({ field: value })).await,
                field,
            );
        }
    })
    .await;
}
