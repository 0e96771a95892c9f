//! RLIMIT_FSIZE simulates a full disk. It also blocks writes to the host's log.

use rustix::process::{Pid, Resource, Rlimit, prlimit};
use warren_tests::{Host, Setup, address_to_task, build_text_message, get_state, get_texts, wait_until};

use super::{
    AGENTS,
    health::{assert_retryable, get_probe_status, wait_until_ready},
    load::{LoadGenerator, assert_persisted},
    ticker::{
        UNBOUNDED_CHUNK_COUNT, assert_ticker_continues, build_ticker_message, read_stream_error, read_until_next_chunk,
    },
};

fn limit_file_size(host: &Host, bytes: Option<u64>) {
    prlimit(Pid::from_raw(host.get_pid() as i32), Resource::Fsize, Rlimit { current: bytes, maximum: None }).unwrap();
}

#[tokio::test]
async fn full_disk_rejects_writes_serves_reads_and_recovers_without_a_restart() {
    let mut host = Host::start_with_plugins(AGENTS).await;
    let agent = host.create_agent_client("reverse");
    let load = LoadGenerator::start_paced(host.create_agent_client("reverse"));
    let initial_tasks = load.wait_for_tasks(20).await;
    let waiting_task = host.create_agent_client("conformance").send_message(build_text_message("question")).await;
    let mut stream =
        host.create_agent_client("ticker").stream_message(build_ticker_message(UNBOUNDED_CHUNK_COUNT)).await;
    let ticker_task = read_until_next_chunk(&mut stream).await[0]["task"].take();

    limit_file_size(&host, Some(0));
    assert_retryable(&read_stream_error(stream).await);
    assert_retryable(&agent.try_send_message(build_text_message("lost")).await.unwrap_err());
    assert_retryable(
        &host
            .create_agent_client("conformance")
            .try_send_message(address_to_task(&waiting_task, build_text_message("answer")))
            .await
            .unwrap_err(),
    );
    assert_retryable(&host.create_agent_client("conformance").cancel_task(&waiting_task).await.unwrap_err());
    assert_eq!((get_probe_status(&host, "readyz").await, get_probe_status(&host, "healthz").await), (503, 200));
    assert_persisted(&agent, &initial_tasks).await;
    limit_file_size(&host, None);

    wait_until_ready(&host).await;
    load.wait_for_tasks(20).await;
    assert_ticker_continues(&host.create_agent_client("ticker"), &ticker_task).await;
    assert_eq!(host.create_agent_client("conformance").get_task(&waiting_task).await, waiting_task);
    let acknowledged = load.stop().await;
    host.restart().await;
    assert_persisted(&host.create_agent_client("reverse"), &acknowledged).await;
}

#[tokio::test]
async fn deployment_is_retried_once_disk_space_is_available() {
    let setup = Setup::new(&[]);
    let empty_cache = setup.temp_directory().join("cache");
    let host = setup.env("WARREN_CACHE", empty_cache.to_str().unwrap()).start().await;
    // Large enough for the log, too small for compiled code.
    limit_file_size(&host, Some(16 << 10));
    host.install_plugin("reverse", "reverse");
    host.wait_for_log("reverse.wasm").await;
    limit_file_size(&host, None);
    let task = wait_until("the plugin is served", async || {
        host.create_agent_client("reverse").try_send_message(build_text_message("abc")).await.ok()
    })
    .await;
    assert_eq!((get_state(&task).as_str(), get_texts(&task["artifacts"][0])), ("completed", vec!["cba"]));
}
