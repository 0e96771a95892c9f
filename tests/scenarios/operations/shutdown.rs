use rustix::process::Signal;
use tokio::{io::AsyncWriteExt as _, net::TcpStream};
use warren_tests::{
    Host, Setup, build_text_message, client::create_http_client, get_state, get_status_text, wait_until,
};

use super::{
    AGENTS,
    health::{assert_retryable, get_probe_status},
    load::{LoadGenerator, assert_persisted},
    ticker::{
        UNBOUNDED_CHUNK_COUNT, assert_chunk_sequence, assert_ticker_continues, build_ticker_message, read_stream_error,
        read_until_next_chunk,
    },
};

async fn start_host_with_grace(grace_period: &str) -> Host {
    Setup::new(AGENTS).config(&format!("[server]\nshutdown_grace = '{grace_period}'")).start().await
}

async fn begin_shutdown(host: &Host) {
    host.send_signal(Signal::TERM);
    wait_until("the host is not ready", async || (get_probe_status(host, "readyz").await == 503).then_some(())).await;
}

#[tokio::test]
async fn health_probes_need_no_credentials_and_accept_any_host_header() {
    let config = "[tenants.default]\nkeys.alice = { env = 'KEY' }";
    for setup in [Setup::new(&["reverse"]).config(config).env("KEY", &"k".repeat(40)), Setup::new(&[])] {
        let host = setup.start().await;
        for name in ["healthz", "readyz"] {
            for method in [reqwest::Method::GET, reqwest::Method::HEAD] {
                let request = create_http_client()
                    .request(method, format!("{}/{name}", host.url))
                    .header("host", "pod.example:8000");
                assert_eq!(request.send().await.unwrap().status(), 200, "{name}");
            }
        }
    }
}

#[tokio::test]
async fn draining_host_rejects_new_tasks_and_completes_running_ones() {
    let mut host = start_host_with_grace("1h").await;
    let sleeping_task = host.create_agent_client("misbehave").start_task(build_text_message("sleep")).await;
    let mut stream = host.create_agent_client("ticker").stream_message(build_ticker_message(50)).await;
    let mut events = read_until_next_chunk(&mut stream).await;

    begin_shutdown(&host).await;

    assert_eq!(get_probe_status(&host, "healthz").await, 200);
    assert_retryable(
        &host.create_agent_client("reverse").try_send_message(build_text_message("late")).await.unwrap_err(),
    );
    events.extend(stream.collect_remaining().await);
    assert_chunk_sequence(&events, 50);
    assert_eq!(
        get_state(&host.create_agent_client("misbehave").cancel_task(&sleeping_task).await.unwrap()),
        "canceled"
    );
    assert!(host.wait_for_exit().await.success());
}

#[tokio::test]
async fn grace_period_expiry_fails_streams_and_tasks_are_recovered_at_restart() {
    let mut host = start_host_with_grace("100ms").await;
    let spinning_task = host.create_agent_client("misbehave").start_task(build_text_message("spin")).await;
    let waiting_task = host.create_agent_client("conformance").send_message(build_text_message("question")).await;
    let subscription = host.create_agent_client("conformance").subscribe_to_task(&waiting_task).await.unwrap();
    let mut stream =
        host.create_agent_client("ticker").stream_message(build_ticker_message(UNBOUNDED_CHUNK_COUNT)).await;
    let ticker_task = read_until_next_chunk(&mut stream).await[0]["task"].take();

    host.send_signal(Signal::TERM);

    for stream in [stream, subscription] {
        assert_retryable(&read_stream_error(stream).await);
    }
    assert!(host.wait_for_exit().await.success());
    host.restart().await;
    assert_ticker_continues(&host.create_agent_client("ticker"), &ticker_task).await;
    let failed_task = host.create_agent_client("misbehave").wait_for_state(&spinning_task, "failed").await;
    assert!(get_status_text(&failed_task).contains("the host stopped"), "{failed_task}");
    assert_eq!(host.create_agent_client("conformance").get_task(&waiting_task).await, waiting_task);
}

#[tokio::test]
async fn second_signal_ends_the_grace_period_and_stalled_clients_do_not_block_exit() {
    let mut host = start_host_with_grace("1h").await;
    let _idle_connection = TcpStream::connect(host.get_address()).await.unwrap();
    let mut partial_connection = TcpStream::connect(host.get_address()).await.unwrap();
    let head = format!(
        "POST / HTTP/1.1\r\nhost: {}\r\ncontent-type: application/json\r\ncontent-length: 9\r\n\r\n{{",
        host.get_address()
    );
    partial_connection.write_all(head.as_bytes()).await.unwrap();
    let agent = host.create_agent_client("misbehave");
    let interrupt = async {
        let poll_tasks = async || {
            agent.call_method("ListTasks", serde_json::json!({})).await.ok().filter(|page| page["totalSize"] == 1)
        };
        wait_until("the task is running", poll_tasks).await;
        begin_shutdown(&host).await;
        host.send_signal(Signal::INT);
    };
    let (send_result, ()) = tokio::join!(agent.try_send_message(build_text_message("sleep")), interrupt);
    assert_retryable(&send_result.unwrap_err());
    assert!(host.wait_for_exit().await.success());
}

#[tokio::test]
async fn shutdown_under_load_acknowledges_every_task_that_ran() {
    let mut host = start_host_with_grace("1h").await;
    let load = LoadGenerator::start_paced(host.create_agent_client("reverse"));
    load.wait_for_tasks(50).await;
    host.send_signal(Signal::TERM);
    assert!(host.wait_for_exit().await.success());

    host.restart().await;
    let agent = host.create_agent_client("reverse");
    let acknowledged = load.stop().await;
    assert_persisted(&agent, &acknowledged).await;
    assert_eq!(agent.call_method("ListTasks", serde_json::json!({})).await.unwrap()["totalSize"], acknowledged.len());
}
