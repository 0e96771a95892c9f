//! SendMessage, GetTask and CancelTask, on every binding.

use futures::future::join_all;
use serde_json::{Value, json};
use warren_tests::{
    Binding, Client, Host, address_to_task, build_data_message, build_message, build_text_message, get_state,
    get_status_text, get_texts,
};

use super::{
    assert_invalid_params, get_error_reason,
    script::{
        build_completing_message, build_end_op, build_input_required_message, build_receive_op, build_script,
        get_first_op_result,
    },
    summarize_events,
};

fn format_history(task: &Value) -> Vec<String> {
    let messages = task["history"].as_array().into_iter().flatten();
    messages.map(|message| format!("{} {}", message["role"].as_str().unwrap(), get_texts(message).concat())).collect()
}

#[tokio::test]
async fn blocking_send_returns_the_terminal_task_identically_on_every_binding() {
    let host = Host::start_with_plugins(&["reverse"]).await;
    let test = async |client: Client| {
        let task = client.send_message(build_text_message("Hello, A2A!")).await;
        assert_eq!([get_state(&task), get_status_text(&task)], ["completed", "!A2A ,olleH"]);
        assert_eq!(get_texts(&task["artifacts"][0]), ["!A2A ,olleH"]);
        assert_eq!(format_history(&task), ["ROLE_USER Hello, A2A!"]);
        let sent_message = &task["history"][0];
        let route = &task["metadata"]["warren"];
        assert_eq!([&sent_message["taskId"], &sent_message["contextId"]], [&task["id"], &task["contextId"]]);
        assert_eq!([&route["agent"], &route["skill"]], ["reverse", "reverse-text"]);
        for binding in Binding::ALL {
            let mut fetched_task = client.with_binding(binding).get_task(&task).await;
            // ProtoJSON formats fractional seconds differently.
            if (binding == Binding::Grpc) != (client.binding == Binding::Grpc) {
                let truncate_timestamp = |task: &Value| task["status"]["timestamp"].as_str().unwrap()[..19].to_owned();
                assert_eq!(truncate_timestamp(&fetched_task), truncate_timestamp(&task));
                fetched_task["status"]["timestamp"] = task["status"]["timestamp"].clone();
            }
            assert_eq!(fetched_task, task, "read over {binding:?}");
        }
    };
    host.create_client("").for_each_binding(test).await;
}

#[tokio::test]
async fn every_part_kind_round_trips() {
    let host = Host::start_with_plugins(&["echo"]).await;
    let parts = json!([
        { "text": "Grüße, 世界 \u{0} \r\n\ndata: \u{2028}", "metadata": { "snake_case": { "kind": null } } },
        { "text": "" },
        { "data": { "whole": 1, "half": -0.5, "list": [true, "x", {}] } },
        { "data": [1, 2] },
        { "data": "just a string" },
        { "raw": "AP/+", "filename": "a b.bin", "mediaType": "image/png" },
        { "url": "urn:warren:test:file", "mediaType": "text/csv; charset=utf-8" },
    ]);
    let test = async |client: Client| {
        let task = client.send_message(build_message(parts.clone())).await;
        assert_eq!(task["artifacts"][0]["parts"], parts);
        // Whole numbers that arrived as protobuf doubles are integers on the JSON bindings.
        assert_eq!(client.with_binding(Binding::JsonRpc).get_task(&task).await["artifacts"][0]["parts"], parts);
        let events = client.stream_message(build_message(parts.clone())).await.collect_remaining().await;
        assert_eq!(events[2]["artifactUpdate"]["artifact"]["parts"], parts);
    };
    host.create_client("").for_each_binding(test).await;
}

#[tokio::test]
async fn turn_receives_the_same_request_on_every_binding() {
    let host = Host::start_with_plugins(&["probe"]).await;
    let test = async |client: Client| {
        let mut sent_message = build_script(&[json!({ "op": "task" }), json!({ "op": "message" })]);
        sent_message["contextId"] = "the client's own".into();
        sent_message["metadata"] = json!({ "of": "message", "count": 2 });
        sent_message["referenceTaskIds"] = json!(["earlier"]);
        let configuration = json!({ "acceptedOutputModes": ["text/csv"] });
        let params = json!({ "message": sent_message, "metadata": { "count": 3 }, "configuration": configuration });
        let task = client.call_method("SendMessage", params).await.unwrap()["task"].take();
        let task = client.with_binding(Binding::JsonRpc).get_task(&task).await;

        let task_info = get_first_op_result(&task);
        let received_message = &task["artifacts"][1]["parts"][0]["data"]["ok"];
        assert_eq!([&task_info["contextId"], &task["contextId"]], ["the client's own"; 2]);
        assert_eq!(task_info["requestMetadata"], json!({ "count": 3 }));
        assert_eq!(task_info["acceptedOutputModes"], json!(["text/csv"]));
        assert_eq!(received_message["id"], sent_message["messageId"]);
        assert_eq!(
            [&received_message["metadata"], &received_message["referenceTaskIds"]],
            [&sent_message["metadata"], &sent_message["referenceTaskIds"]]
        );
    };
    host.create_client("").for_each_binding(test).await;
}

#[tokio::test]
async fn turn_can_end_in_each_state_or_with_a_direct_message() {
    let host = Host::start_with_plugins(&["probe"]).await;
    let test = async |client: Client| {
        for final_state in ["completed", "failed", "rejected", "input-required", "auth-required"] {
            let task = client.send_message(build_script(&[build_end_op(final_state, "Why")])).await;
            assert_eq!([get_state(&task), get_status_text(&task)], [final_state, "Why"]);
            assert_eq!(task["status"]["message"]["role"], "ROLE_AGENT");
        }
        let reply = client
            .call_method("SendMessage", json!({ "message": build_script(&[build_end_op("reply", "Hi")]) }))
            .await
            .unwrap();
        let reply = &reply["message"];
        assert!(get_texts(reply) == ["Hi"] && reply["contextId"].is_string() && reply["taskId"].is_null(), "{reply}");
        let list_result = client
            .with_binding(Binding::JsonRpc)
            .call_method("ListTasks", json!({ "contextId": reply["contextId"] }))
            .await;
        assert_eq!(list_result.unwrap()["totalSize"], 0);
    };
    host.create_client("").for_each_binding(test).await;
}

#[tokio::test]
async fn follow_ups_that_name_only_the_task_stay_in_its_context() {
    let host = Host::start_with_plugins(&["probe"]).await;
    let test = async |client: Client| {
        let task = client.send_message(build_input_required_message()).await;
        for question in ["One?", "Two?", "Three?"] {
            let mut answer = address_to_task(
                &task,
                build_script(&[json!({ "op": "flush" }), build_end_op("input-required", question)]),
            );
            // Message ids are not deduplicated: each request adds a message.
            answer["messageId"] = "again".into();
            let events = client.stream_message(answer).await.collect_remaining().await;
            for event in events.iter().flat_map(|event| event.as_object().unwrap().values()) {
                assert_eq!(event["contextId"], task["contextId"], "{event}");
            }
            assert_eq!(get_status_text(&events.last().unwrap()["statusUpdate"]), question);
        }
        let mut wrong_context_message = address_to_task(&task, build_completing_message());
        wrong_context_message["contextId"] = "another".into();
        assert_invalid_params(client.try_send_message(wrong_context_message).await, "message.contextId");

        let final_task = client.send_message(address_to_task(&task, build_completing_message())).await;
        assert_eq!([get_state(&final_task), get_status_text(&final_task)], ["completed", "Booked"]);
        assert_eq!([&final_task["id"], &final_task["contextId"]], [&task["id"], &task["contextId"]]);
        assert_eq!(
            get_error_reason(client.try_send_message(address_to_task(&task, build_completing_message())).await),
            "UNSUPPORTED_OPERATION"
        );
    };
    host.create_client("").for_each_binding(test).await;
}

#[tokio::test]
async fn history_length_keeps_the_newest_messages() {
    let host = Host::start_with_plugins(&["probe"]).await;
    let test = async |client: Client| {
        let task = client.send_message(build_input_required_message()).await;
        let params = json!({ "message": address_to_task(&task, build_text_message("Oslo")), "configuration": { "historyLength": 1 } });
        assert_eq!(
            format_history(&client.call_method("SendMessage", params).await.unwrap()["task"]),
            ["ROLE_USER Oslo"]
        );

        let full_history = ["ROLE_USER ", "ROLE_AGENT Which city?", "ROLE_USER Oslo"];
        let get_with_history = async |length: Value| {
            client.call_method("GetTask", json!({ "id": task["id"], "historyLength": length })).await
        };
        assert_eq!(format_history(&client.get_task(&task).await), full_history);
        assert_eq!(format_history(&get_with_history(json!(9)).await.unwrap()), full_history);
        assert_eq!(format_history(&get_with_history(json!(2)).await.unwrap()), full_history[1..]);
        assert_eq!(get_with_history(json!(0)).await.unwrap().get("history"), None);
        assert_invalid_params(get_with_history(json!(-1)).await, "historyLength");
    };
    host.create_client("").for_each_binding(test).await;
}

#[tokio::test]
async fn non_blocking_send_returns_early_and_the_running_task_receives_a_follow_up() {
    let host = Host::start_with_plugins(&["probe"]).await;
    let test = async |client: Client| {
        let task = client.start_task(build_script(&[build_receive_op()])).await;
        assert_eq!(get_state(&task), "submitted");
        let final_task = client.send_message(address_to_task(&task, build_text_message("go on"))).await;
        assert_eq!(
            (get_state(&final_task).as_str(), &get_first_op_result(&final_task)["text"]),
            ("completed", &json!("go on"))
        );
    };
    host.create_client("").for_each_binding(test).await;
}

#[tokio::test]
async fn cancel_ends_a_working_or_waiting_task_once() {
    let host = Host::start_with_plugins(&["conformance", "misbehave"]).await;
    // Neither agent has a cancel handler.
    for (agent, active_state) in [("misbehave", "working"), ("conformance", "input-required")] {
        let test = async |client: Client| {
            let task = client.start_task(build_text_message("sleep")).await;
            client.wait_for_state(&task, active_state).await;
            let events = client.subscribe_to_task(&task).await.unwrap();
            let canceled_task = client.cancel_task(&task).await.unwrap();
            assert_eq!(get_state(&canceled_task), "canceled");
            assert_eq!(
                summarize_events(&events.collect_remaining().await),
                [&format!("task {active_state}"), "canceled"]
            );

            assert_eq!(get_error_reason(client.cancel_task(&task).await), "TASK_NOT_CANCELABLE");
            assert_eq!(client.get_task(&task).await, canceled_task);
        };
        host.create_agent_client(agent).for_each_binding(test).await;
    }
}

#[tokio::test]
async fn concurrent_blocking_sends_each_get_their_own_completed_task() {
    let host = Host::start_with_plugins(&["reverse"]).await;
    let client = host.create_client("");
    let send_numbered = async |index: usize| {
        client.with_binding(Binding::ALL[index % 4]).send_message(build_text_message(&format!("{index:03}"))).await
    };
    for (index, task) in join_all((0..200).map(send_numbered)).await.iter().enumerate() {
        assert_eq!(get_state(task), "completed");
        assert_eq!(get_status_text(task), format!("{index:03}").chars().rev().collect::<String>());
    }
}

#[tokio::test]
async fn undeclared_media_type_is_rejected_before_task_creation() {
    let host = Host::start_with_plugins(&["reverse"]).await;
    let test = async |client: Client| {
        let image_message = build_message(json!([{ "text": "Look" }, { "raw": "AA==", "mediaType": "image/png" }]));
        let error = client.try_send_message(image_message.clone()).await.unwrap_err();
        assert!(error.reason == "CONTENT_TYPE_NOT_SUPPORTED" && error.message.contains("image/png"), "{error:?}");
        let stream_result = client.open_stream("SendStreamingMessage", json!({ "message": image_message })).await;
        assert_eq!(get_error_reason(stream_result), "CONTENT_TYPE_NOT_SUPPORTED");
    };
    host.create_client("").for_each_binding(test).await;
    assert_eq!(host.create_client("").call_method("ListTasks", json!({})).await.unwrap()["totalSize"], 0);

    let mixed_case_message = build_message(json!([{ "text": "ab", "mediaType": "Text/Plain; charset=UTF-8" }]));
    assert_eq!(get_status_text(&host.create_client("").send_message(mixed_case_message).await), "ba");
}

#[tokio::test]
async fn appending_to_an_unknown_artifact_returns_an_error_to_the_agent() {
    let host = Host::start_with_plugins(&["probe"]).await;
    let task = host
        .create_client("")
        .send_message(build_data_message(json!({ "op": "emit", "id": "new", "text": "x", "append": true })))
        .await;
    let [result] = task["artifacts"].as_array().unwrap().as_slice() else { panic!("an artifact was made: {task}") };
    assert_eq!(result["parts"][0]["data"]["error"]["code"], "not-found");
}

#[tokio::test]
async fn invalid_request_is_rejected_identically_on_every_binding() {
    let host = Host::start_with_plugins(&["probe", "echo"]).await;
    let other_agent_task = host.create_agent_client("echo").send_message(build_text_message("x")).await;
    let test = async |client: Client| {
        for unknown_task in [&json!({ "id": "no/such:task \u{0}é" }), &other_agent_task] {
            assert_eq!(get_error_reason(client.try_get_task(unknown_task).await), "TASK_NOT_FOUND");
            assert_eq!(get_error_reason(client.cancel_task(unknown_task).await), "TASK_NOT_FOUND");
            assert_eq!(
                get_error_reason(
                    client.try_send_message(address_to_task(unknown_task, build_completing_message())).await
                ),
                "TASK_NOT_FOUND"
            );
        }
        assert_invalid_params(client.call_method("SendMessage", json!({})).await, "message");
        assert_invalid_params(client.try_send_message(build_message(json!([]))).await, "message.parts");
        assert_invalid_params(
            client.try_send_message(build_message(json!([{ "filename": "empty" }]))).await,
            "message.parts",
        );
        for (field, value, fragment) in [
            ("role", json!("ROLE_UNSPECIFIED"), "message.role"),
            ("contextId", json!("x".repeat(257)), "message.contextId"),
            ("metadata", json!({ "skill": "juggling" }), "juggling"),
        ] {
            let mut sent_message = build_completing_message();
            sent_message[field] = value;
            assert_invalid_params(client.try_send_message(sent_message).await, fragment);
        }
    };
    host.create_agent_client("probe").for_each_binding(test).await;
    host.create_agent_client("nobody")
        .for_each_binding(async |client| {
            assert_eq!(get_error_reason(client.try_send_message(build_input_required_message()).await), "NOT_FOUND")
        })
        .await;
}
