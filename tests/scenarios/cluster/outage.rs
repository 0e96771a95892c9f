//! Database outages and recovery.

use serde_json::json;
use warren_tests::{
    Host, build_text_message,
    postgres::{DatabaseProxy, PASSWORD, Server},
};

use super::{LONG_LEASE, create_setup};
use crate::operations::{
    AGENTS, LoadGenerator, UNBOUNDED_CHUNK_COUNT, assert_persisted, assert_retryable, assert_ticker_continues,
    build_ticker_message, get_probe_status, read_stream_error, read_until_next_chunk, wait_until_ready,
};

/// Calls `stop` and then `resume` while `host` is under load, and checks its behaviour in each phase.
async fn assert_survives_outage(host: &Host, stop: impl FnOnce(), resume: impl FnOnce()) {
    let load = LoadGenerator::start_paced(host.create_agent_client("reverse"));
    load.wait_for_tasks(20).await;
    let mut stream =
        host.create_agent_client("ticker").stream_message(build_ticker_message(UNBOUNDED_CHUNK_COUNT)).await;
    let ticker_task = read_until_next_chunk(&mut stream).await[0]["task"].take();

    stop();
    let agent = host.create_agent_client("reverse");
    let (send_result, get_result, list_result, readiness_status, liveness_status) = tokio::join!(
        agent.try_send_message(build_text_message("lost")),
        async { host.create_agent_client("ticker").try_get_task(&ticker_task).await },
        agent.call_method("ListTasks", json!({})),
        get_probe_status(host, "readyz"),
        get_probe_status(host, "healthz"),
    );
    [send_result, get_result, list_result].into_iter().for_each(|result| assert_retryable(&result.unwrap_err()));
    assert_eq!((readiness_status, liveness_status), (503, 200));
    assert_retryable(&read_stream_error(stream).await);
    resume();

    wait_until_ready(host).await;
    load.wait_for_tasks(20).await;
    assert_persisted(&agent, &load.stop().await).await;
    assert_ticker_continues(&host.create_agent_client("ticker"), &ticker_task).await;
    assert!(!host.read_log().contains(PASSWORD));
}

#[tokio::test]
async fn stopped_database_causes_retryable_errors_until_it_restarts() {
    let server = Server::start(&[], "");
    let host = create_setup(&server.create_database().await, AGENTS, LONG_LEASE).start().await;
    assert_survives_outage(&host, || server.crash(), || server.resume()).await;
}

#[tokio::test]
async fn unresponsive_database_causes_retryable_errors_until_it_responds() {
    let proxy = DatabaseProxy::start(&Server::shared().create_database().await).await;
    let host = create_setup(&proxy.database, AGENTS, LONG_LEASE).start().await;
    assert_survives_outage(&host, || proxy.stall(), || proxy.resume()).await;
}

#[tokio::test]
async fn unusable_database_fails_startup_with_the_cause() {
    let mut database = Server::shared().create_database().await;
    database.name = "missing".into();
    let log = create_setup(&database, &[], "").try_start().await.err().unwrap();
    assert!(
        log.contains("cannot use the database at 127.0.0.1") && log.contains("\"missing\" does not exist"),
        "{log}"
    );
    assert!(!log.contains(PASSWORD));
}
