//! Failover when a host crashes, is suspended or shuts down.

use rustix::process::Signal;
use warren_tests::{address_to_task, build_text_message, get_state, get_status_text, postgres::Server};

use super::{LONG_LEASE, SHORT_LEASE, create_setup, start_host_pair};
use crate::operations::{
    LoadGenerator, UNBOUNDED_CHUNK_COUNT, assert_chunk_sequence, assert_persisted, assert_retryable,
    assert_ticker_continues, build_ticker_message, read_until_next_chunk, wait_until_ready,
};

const RESTART_LOG_MESSAGE: &str = "restarting from the checkpoint";

#[tokio::test]
async fn after_kill_9_under_load_nothing_acknowledged_is_lost_and_a_ticker_resumes() {
    let (mut first_host, second_host, database) = start_host_pair(SHORT_LEASE).await;
    let load = LoadGenerator::start_paced(first_host.create_agent_client("reverse"));
    load.wait_for_tasks(50).await;
    let waiting_task = first_host.create_agent_client("conformance").send_message(build_text_message("question")).await;
    let sleeping_task = first_host.create_agent_client("misbehave").start_task(build_text_message("sleep")).await;
    let ticker_task =
        first_host.create_agent_client("ticker").start_task(build_ticker_message(UNBOUNDED_CHUNK_COUNT)).await;
    let mut stream = second_host.create_agent_client("ticker").subscribe_to_task(&ticker_task).await.unwrap();
    let mut events = read_until_next_chunk(&mut stream).await;

    first_host.kill().await;

    second_host.wait_for_log(RESTART_LOG_MESSAGE).await;
    let last_chunk = assert_ticker_continues(&second_host.create_agent_client("ticker"), &ticker_task).await;
    events.extend(stream.collect_remaining().await);
    assert_chunk_sequence(&events, last_chunk);
    assert_persisted(&second_host.create_agent_client("reverse"), &load.stop().await).await;
    let failed_task = second_host.create_agent_client("misbehave").wait_for_state(&sleeping_task, "failed").await;
    assert!(get_status_text(&failed_task).contains("not resumable"), "{failed_task}");
    assert_eq!(second_host.create_agent_client("conformance").get_task(&waiting_task).await, waiting_task);
    assert_eq!(
        get_state(
            &second_host
                .create_agent_client("conformance")
                .send_message(address_to_task(&waiting_task, build_text_message("answer")))
                .await
        ),
        "input-required"
    );
    database.wait_until("NOT EXISTS (SELECT FROM warren.tasks WHERE holder IS NOT NULL)").await;
}

#[tokio::test]
async fn host_suspended_past_its_lease_is_fenced_when_it_resumes() {
    let (first_host, second_host, _) = start_host_pair(SHORT_LEASE).await;
    let mut stream =
        first_host.create_agent_client("ticker").stream_message(build_ticker_message(UNBOUNDED_CHUNK_COUNT)).await;
    let mut events = read_until_next_chunk(&mut stream).await;
    let ticker_task = events[0]["task"].clone();

    first_host.send_signal(Signal::STOP);
    second_host.wait_for_log(RESTART_LOG_MESSAGE).await;
    read_until_next_chunk(
        &mut second_host.create_agent_client("ticker").subscribe_to_task(&ticker_task).await.unwrap(),
    )
    .await;
    first_host.send_signal(Signal::CONT);

    wait_until_ready(&first_host).await;
    assert_ticker_continues(&first_host.create_agent_client("ticker"), &ticker_task).await;
    // The first host's stream continues with the new owner's events, unless a store call timed out during SIGSTOP.
    while let Some(event) = stream.try_next().await {
        events.extend(event.inspect_err(assert_retryable));
    }
    assert_chunk_sequence(&events, events.iter().filter(|event| event.get("artifactUpdate").is_some()).count());
    assert_eq!(
        get_state(&first_host.create_agent_client("reverse").send_message(build_text_message("awake")).await),
        "completed"
    );
}

#[tokio::test]
async fn graceful_shutdown_releases_tasks_before_the_lease_expires() {
    let (mut first_host, second_host, _) = start_host_pair(&format!("{LONG_LEASE}\nshutdown_grace = '1ms'")).await;
    let ticker_task =
        first_host.create_agent_client("ticker").start_task(build_ticker_message(UNBOUNDED_CHUNK_COUNT)).await;
    let mut stream = second_host.create_agent_client("ticker").subscribe_to_task(&ticker_task).await.unwrap();
    let mut events = read_until_next_chunk(&mut stream).await;

    first_host.send_signal(Signal::TERM);

    assert!(first_host.wait_for_exit().await.success());
    let last_chunk = assert_ticker_continues(&second_host.create_agent_client("ticker"), &ticker_task).await;
    events.extend(stream.collect_remaining().await);
    assert_chunk_sequence(&events, last_chunk);
}

#[tokio::test]
async fn resumable_task_survives_repeated_rolling_restarts() {
    let database = Server::shared().create_database().await;
    let start_host = || create_setup(&database, &["ticker"], &format!("{LONG_LEASE}\nshutdown_grace = '1ms'")).start();
    let mut host = start_host().await;
    let ticker_task = host.create_agent_client("ticker").start_task(build_ticker_message(UNBOUNDED_CHUNK_COUNT)).await;
    for _ in 0..4 {
        let next_host = start_host().await;
        host.send_signal(Signal::TERM);
        host.wait_for_exit().await;
        host = next_host;
        let mut stream = host.create_agent_client("ticker").subscribe_to_task(&ticker_task).await.unwrap();
        read_until_next_chunk(&mut stream).await;
    }
    assert_ticker_continues(&host.create_agent_client("ticker"), &ticker_task).await;
}
