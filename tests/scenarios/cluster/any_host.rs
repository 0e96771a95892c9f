//! Any host of a cluster can serve any request.

use futures::future::join_all;
use serde_json::json;
use warren_tests::{address_to_task, build_text_message, get_state, get_texts, wait_until};

use super::{LONG_LEASE, start_host_pair};
use crate::operations::{UNBOUNDED_CHUNK_COUNT, assert_chunk_sequence, build_ticker_message, read_until_next_chunk};

#[tokio::test]
async fn a_task_started_on_one_host_is_streamed_and_listed_through_the_other() {
    let (first_host, second_host, _) = start_host_pair(LONG_LEASE).await;
    let task = first_host.create_agent_client("ticker").start_task(build_ticker_message(UNBOUNDED_CHUNK_COUNT)).await;
    let mut stream = second_host.create_agent_client("ticker").subscribe_to_task(&task).await.unwrap();
    let mut events = Vec::new();
    for _ in 0..20 {
        events.extend(read_until_next_chunk(&mut stream).await);
    }
    let final_task = first_host.create_agent_client("ticker").cancel_task(&task).await.unwrap();
    events.extend(stream.collect_remaining().await);
    assert_chunk_sequence(&events, get_texts(&final_task["artifacts"][0]).len());
    assert_eq!(get_state(&events.last().unwrap()["statusUpdate"]), "canceled");

    assert_eq!(second_host.create_agent_client("ticker").get_task(&task).await, final_task);
    let page =
        second_host.create_client("").call_method("ListTasks", json!({ "includeArtifacts": true })).await.unwrap();
    assert_eq!((&page["tasks"], &page["totalSize"]), (&json!([final_task]), &json!(1)));
}

#[tokio::test]
async fn input_required_task_is_continued_through_another_host() {
    let (first_host, second_host, _) = start_host_pair(LONG_LEASE).await;
    let agents = [first_host.create_agent_client("conformance"), second_host.create_agent_client("conformance")];
    let task = agents[0].send_message(build_text_message("0")).await;
    for turn in 1..5 {
        let waiting_task =
            agents[turn % 2].send_message(address_to_task(&task, build_text_message(&turn.to_string()))).await;
        assert_eq!(get_state(&waiting_task), "input-required");
    }
    let subscription = agents[0].subscribe_to_task(&task).await.unwrap();
    let mut last_message = address_to_task(&task, build_text_message("5"));
    last_message["messageId"] = "tck-complete".into();
    let final_task = agents[1].send_message(last_message).await;
    let user_messages =
        final_task["history"].as_array().unwrap().iter().filter(|message| message["role"] == "ROLE_USER");
    assert_eq!(user_messages.flat_map(get_texts).collect::<Vec<_>>(), ["0", "1", "2", "3", "4", "5"]);
    assert_eq!(get_state(&subscription.collect_remaining().await.last().unwrap()["statusUpdate"]), "completed");
}

#[tokio::test]
async fn concurrent_messages_to_both_hosts_are_all_stored_and_consumed() {
    let (first_host, second_host, _) = start_host_pair(LONG_LEASE).await;
    let agents = [first_host.create_agent_client("conformance"), second_host.create_agent_client("conformance")];
    let task = agents[0].send_message(build_text_message("start")).await;
    join_all((0..20).map(|index| agents[index % 2].send_message(address_to_task(&task, build_text_message("more")))))
        .await;
    let history = agents[1].wait_for_state(&task, "input-required").await["history"].take();
    assert_eq!(history.as_array().unwrap().iter().filter(|message| get_texts(message) == ["more"]).count(), 20);
}

#[tokio::test]
async fn a_cancel_through_the_other_host_ends_the_stream_and_frees_the_sandbox() {
    let (first_host, second_host, _) =
        start_host_pair(&format!("{LONG_LEASE}\n[tenants.default]\nquota = {{ running = 1 }}")).await;
    let mut events = first_host.create_agent_client("misbehave").stream_message(build_text_message("sleep")).await;
    let task = events.next().await["task"].take();
    assert_eq!(get_state(&second_host.create_agent_client("misbehave").cancel_task(&task).await.unwrap()), "canceled");
    assert_eq!(get_state(&events.collect_remaining().await.last().unwrap()["statusUpdate"]), "canceled");
    assert_eq!(
        get_state(&first_host.create_agent_client("reverse").send_message(build_text_message("room")).await),
        "completed"
    );
}

#[tokio::test]
async fn plugin_in_one_hosts_directory_is_served_by_both() {
    let (first_host, second_host, _) = start_host_pair(LONG_LEASE).await;
    let agent = second_host.create_agent_client("fresh");
    for (plugin, expected_reply) in [("echo", "abc"), ("reverse", "cba")] {
        first_host.install_plugin("fresh", plugin);
        let poll_reply = async || {
            agent
                .try_send_message(build_text_message("abc"))
                .await
                .ok()
                .filter(|task| get_texts(&task["artifacts"][0]) == [expected_reply])
        };
        wait_until("the other host serves the plugin", poll_reply).await;
    }
    std::fs::remove_file(first_host.get_plugin_directory().join("fresh.wasm")).unwrap();
    let refusal = wait_until("the other host removes the agent", async || {
        agent.try_send_message(build_text_message("abc")).await.err()
    })
    .await;
    assert_eq!(refusal.reason, "NOT_FOUND");
}
