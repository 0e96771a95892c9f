//! A host with the tenants `a` and `b`, and a client that controls when it reads.

use std::fmt::Debug;

use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt as _, AsyncWriteExt as _},
    net::{TcpSocket, TcpStream},
    time::timeout,
};
use warren_tests::{
    Client, ClientError, Host, Setup, TIMEOUT, build_ops_message, build_text_message, client::create_http_client,
    get_state,
};

pub const TENANT_A: &str = "/tenants/a/agents/probe";
pub const TENANT_B: &str = "/tenants/b/agents/echo";

const ADMIN_TOKEN: &str = "admin-token-of-the-connection-scenarios";

/// `server_config` is appended to the `[server]` table.
pub fn create_setup(server_config: &str) -> Setup {
    let config = format!("[server]\nadmin_token = {{ env = 'ADMIN_TOKEN' }}\n{server_config}");
    Setup::new(&["a/probe", "a/misbehave", "b/echo"]).config(&config).env("ADMIN_TOKEN", ADMIN_TOKEN)
}

pub async fn start_waiting_task(client: &Client) -> Value {
    client.send_message(build_ops_message(json!([{ "op": "end", "state": "input-required", "text": "?" }]))).await
}

/// Sends the headers of an HTTP/1.1 request. `method_and_path` is the start of its first line.
pub async fn open_request(host: &Host, method_and_path: &str, content_length: usize) -> TcpStream {
    let socket = TcpSocket::new_v4().unwrap();
    // Keeps the kernel from reading a large response in this client's place.
    socket.set_recv_buffer_size(64 << 10).unwrap();
    let mut connection = socket.connect(host.get_address().parse().unwrap()).await.unwrap();
    let head = format!(
        "{method_and_path} HTTP/1.1\r\nhost: localhost\r\na2a-version: 1.0\r\ncontent-length: {content_length}\r\n\r\n"
    );
    connection.write_all(head.as_bytes()).await.unwrap();
    connection
}

/// Reads the response as far as its status code.
pub async fn read_status(connection: &mut TcpStream) -> u16 {
    let mut status_line = [0; "HTTP/1.1 200".len()];
    timeout(TIMEOUT, connection.read_exact(&mut status_line)).await.expect("a response").unwrap();
    str::from_utf8(&status_line["HTTP/1.1 ".len()..]).unwrap().parse().unwrap()
}

async fn get_as_operator(host: &Host, path: &str) -> String {
    let request = create_http_client().get(format!("{}{path}", host.url)).bearer_auth(ADMIN_TOKEN).timeout(TIMEOUT);
    request.send().await.unwrap().error_for_status().unwrap().text().await.unwrap()
}

/// Returns 0 for a `series` that does not exist yet.
pub async fn read_metric(host: &Host, series: &str) -> u64 {
    let metrics = get_as_operator(host, "/metrics").await;
    metrics.lines().find_map(|line| line.strip_prefix(series)).map_or(0, |value| value.trim().parse().unwrap())
}

/// Checks tenant `b` on every binding, the probes and the admin API, each on a new connection.
pub async fn assert_other_tenant_is_served(host: &Host) {
    let send_message = async |client: Client| {
        assert_eq!(get_state(&client.send_message(build_text_message("hello")).await), "completed");
    };
    host.create_client(TENANT_B).for_each_binding(send_message).await;
    assert_eq!(read_status(&mut open_request(host, "GET /healthz", 0).await).await, 200);
    assert!(get_as_operator(host, "/admin/tenants").await.contains("\"b\""));
}

#[track_caller]
pub fn assert_retryable(result: Result<impl Debug, ClientError>, expected_cause: &str) {
    let error = result.expect_err("a refusal");
    assert!(error.reason == "RESOURCE_EXHAUSTED" && error.has_retry_hint, "{error:?}");
    assert!(error.message.contains(expected_cause), "{error:?}");
}
