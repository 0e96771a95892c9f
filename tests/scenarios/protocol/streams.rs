//! Streams and subscriptions, on every binding.

use futures::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::time::timeout;
use warren_tests::{
    Client, Host, TIMEOUT, address_to_task, build_data_message, build_text_message, get_status_text, get_texts,
    wait_until,
};

use super::{
    get_error_reason,
    script::{
        build_chunk_op, build_completing_message, build_end_op, build_input_required_message, build_receive_op,
        build_script,
    },
    summarize_events,
};

#[tokio::test]
async fn stream_yields_the_task_then_its_events_and_ends_with_the_turn() {
    let host = Host::start_with_plugins(&["probe", "reverse"]).await;
    let test = async |client: Client| {
        let events = host
            .create_agent_client("reverse")
            .with_binding(client.binding)
            .stream_message(build_text_message("abc"))
            .await
            .collect_remaining()
            .await;
        assert_eq!(summarize_events(&events), ["task submitted", "working", "artifact cba", "completed"]);

        for interrupted_state in ["input-required", "auth-required"] {
            let events = client
                .stream_message(build_script(&[build_end_op(interrupted_state, "Well?")]))
                .await
                .collect_remaining()
                .await;
            assert_eq!(summarize_events(&events), ["task submitted", "working", interrupted_state]);
            let follow_up_stream =
                client.stream_message(address_to_task(&events[0]["task"], build_completing_message())).await;
            assert_eq!(summarize_events(&follow_up_stream.collect_remaining().await), ["task working", "completed"]);
        }
        assert_eq!(
            summarize_events(
                &client.stream_message(build_script(&[build_end_op("reply", "Hi")])).await.collect_remaining().await
            ),
            ["message Hi"]
        );
    };
    host.create_agent_client("probe").for_each_binding(test).await;
}

#[tokio::test]
async fn chunks_are_ordered_and_match_the_stored_artifact() {
    let host = Host::start_with_plugins(&["ticker"]).await;
    let test = async |client: Client| {
        let events =
            client.stream_message(build_data_message(json!({ "chunks": 300 }))).await.collect_remaining().await;
        let chunks: Vec<_> = events.iter().filter_map(|event| event.get("artifactUpdate")).collect();
        let expected: Vec<_> = (1..=300).map(|number| number.to_string()).collect();
        assert_eq!(chunks.iter().flat_map(|chunk| get_texts(&chunk["artifact"])).collect::<Vec<_>>(), expected);
        for (index, chunk) in chunks.iter().enumerate() {
            assert_eq!([chunk["append"] == true, chunk["lastChunk"] == true], [index > 0, index == 299]);
        }
        assert_eq!(get_texts(&client.get_task(&events[0]["task"]).await["artifacts"][0]), expected);
    };
    host.create_client("").for_each_binding(test).await;
}

#[tokio::test]
async fn reconnecting_client_does_not_stop_the_task_or_miss_events() {
    let host = Host::start_with_plugins(&["probe"]).await;
    let get_count_text = |task: &Value| {
        let mut artifacts = task["artifacts"].as_array().into_iter().flatten();
        artifacts.find(|artifact| artifact["artifactId"] == "count").map(|artifact| get_texts(artifact).concat())
    };
    let test = async |client: Client| {
        let script = [
            build_chunk_op(1),
            build_chunk_op(2),
            build_receive_op(),
            build_chunk_op(3),
            build_chunk_op(4),
            build_receive_op(),
            build_chunk_op(5),
        ];
        let disconnecting_client = host.create_client("").with_binding(client.binding);
        let mut events = disconnecting_client.stream_message(build_script(&script)).await;
        let task = events.next().await["task"].take();
        while summarize_events(&[events.next().await]) != ["artifact 2"] {}
        drop((events, disconnecting_client));

        client.start_task(address_to_task(&task, build_text_message("go on"))).await;
        wait_until("there are four chunks", async || {
            get_count_text(&client.get_task(&task).await).filter(|count_text| count_text == "1234")
        })
        .await;
        let mut events = client.subscribe_to_task(&task).await.unwrap();
        assert_eq!(get_count_text(&events.next().await["task"]).unwrap(), "1234");

        let final_task = client.send_message(address_to_task(&task, build_text_message("go on"))).await;
        assert_eq!(summarize_events(&events.collect_remaining().await), ["artifact 5", "completed"]);
        assert_eq!(get_count_text(&final_task).unwrap(), "12345");
    };
    host.create_client("").for_each_binding(test).await;
}

#[tokio::test]
async fn subscribers_to_a_waiting_task_all_follow_its_next_turn() {
    let host = Host::start_with_plugins(&["probe"]).await;
    let client = host.create_client("");
    let mut subscribers = Vec::new();
    let task = client.send_message(build_input_required_message()).await;
    client.for_each_binding(async |client| subscribers.push(client.subscribe_to_task(&task).await.unwrap())).await;
    drop(client.subscribe_to_task(&task).await.unwrap());

    client
        .send_message(address_to_task(&task, build_script(&[build_chunk_op(1), build_end_op("completed", "Booked")])))
        .await;
    for events in subscribers {
        assert_eq!(
            summarize_events(&events.collect_remaining().await),
            ["task input-required", "working", "artifact 1", "completed"]
        );
    }
}

#[tokio::test]
async fn subscription_to_a_terminal_or_unknown_task_is_rejected() {
    let host = Host::start_with_plugins(&["probe"]).await;
    // A 1.0 client treats stream response headers as success, so these errors must be returned before the stream opens.
    let test = async |client: Client| {
        assert_eq!(
            get_error_reason(client.subscribe_to_task(&client.send_message(build_completing_message()).await).await),
            "UNSUPPORTED_OPERATION"
        );
        assert_eq!(get_error_reason(client.subscribe_to_task(&json!({ "id": "none" })).await), "TASK_NOT_FOUND");
    };
    host.create_client("").for_each_binding(test).await;
}

#[tokio::test]
async fn a_crash_is_a_failed_status_in_the_stream_and_the_task() {
    let host = Host::start_with_plugins(&["misbehave"]).await;
    let test = async |client: Client| {
        let events = client.stream_message(build_text_message("panic")).await.collect_remaining().await;
        assert_eq!(summarize_events(&events), ["task submitted", "working", "failed"]);
        assert!(get_status_text(&events[2]["statusUpdate"]).contains("panic"), "{}", events[2]);
        assert_eq!(client.get_task(&events[0]["task"]).await["status"], events[2]["statusUpdate"]["status"]);
    };
    host.create_client("").for_each_binding(test).await;
}

#[tokio::test]
async fn idle_event_stream_is_kept_alive_with_comments() {
    let host = Host::start_with_plugins(&["probe"]).await;
    let client = host.create_client("");
    let task = client.send_message(build_input_required_message()).await;
    let build_request = |method| json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": { "id": task["id"] } });
    let route = format!("/tasks/{}:subscribe", task["id"].as_str().unwrap());
    let requests = [
        client.build_request(Method::POST, "?A2A-Version=1.0").json(&build_request("SubscribeToTask")),
        client.build_request(Method::POST, "").json(&build_request("tasks/resubscribe")),
        client.build_request(Method::GET, &route).header("a2a-version", "1.0"),
    ];
    let wait_for_keep_alive = async |request: reqwest::RequestBuilder| {
        let mut response = request.send().await.unwrap();
        let mut received = Vec::new();
        assert_eq!(response.headers()["x-accel-buffering"], "no");
        while !received.ends_with(b"}\n\n: keep-alive\n\n") {
            received.extend(response.chunk().await.unwrap().expect("the stream stays open"));
        }
        response
    };
    let responses = timeout(TIMEOUT, join_all(requests.map(wait_for_keep_alive))).await.expect("keep-alives");

    client.send_message(address_to_task(&task, build_completing_message())).await;
    for response in responses {
        assert!(response.text().await.unwrap().contains("Booked"));
    }
}
