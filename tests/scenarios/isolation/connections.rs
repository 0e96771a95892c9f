//! Connections, open requests, request bodies and responses are shared fairly between tenants.

mod large_responses;
mod request_bodies;
mod support;

use serde_json::json;
use tokio::{
    io::{AsyncReadExt as _, AsyncWriteExt as _},
    net::TcpStream,
    time::timeout,
};
use warren_tests::{Binding, Setup, TIMEOUT, build_text_message, wait_until};

use self::support::{
    TENANT_A, assert_other_tenant_is_served, assert_retryable, create_setup, open_request, read_metric, read_status,
    start_waiting_task,
};

const OPEN_FILE_LIMIT: usize = 256;

#[tokio::test]
async fn subscriptions_up_to_the_open_file_limit_are_refused_before_other_tenants() {
    let host = create_setup("").open_file_limit(OPEN_FILE_LIMIT).start().await;
    let client = host.create_client(TENANT_A);
    let task = start_waiting_task(&client).await;
    let route = format!("{TENANT_A}/tasks/{}:subscribe", task["id"].as_str().unwrap());
    // The refused connections stay open too.
    let mut connections = Vec::new();
    let mut statuses = Vec::new();
    for _ in 0..OPEN_FILE_LIMIT + 50 {
        let mut connection = open_request(&host, &format!("POST {route}"), 0).await;
        statuses.push(read_status(&mut connection).await);
        connections.push(connection);
    }
    let admitted_count = statuses.iter().take_while(|status| **status == 200).count();
    assert!(admitted_count > OPEN_FILE_LIMIT / 3, "{statuses:?}");
    assert!(statuses[admitted_count..].iter().all(|status| *status == 429), "{statuses:?}");

    assert_other_tenant_is_served(&host).await;
    client.for_each_binding(async |client| assert_retryable(client.try_get_task(&task).await, "open requests")).await;
    assert!(read_metric(&host, r#"warren_budget_refusals_total{resource="open_requests",tenant="a"}"#).await > 50);
    host.wait_for_log("open_requests").await;

    // No subscription was evicted.
    assert!(read_metric(&host, r#"warren_budget_used{resource="open_requests"}"#).await >= admitted_count as u64);
    drop(connections);
    wait_until("the tenant is served again", async || client.try_get_task(&task).await.ok()).await;
}

#[tokio::test]
async fn http_2_streams_count_toward_the_fair_share() {
    let host = create_setup("").open_file_limit(OPEN_FILE_LIMIT).start().await;
    let http2_client = reqwest::Client::builder().no_proxy().http2_prior_knowledge().build().unwrap();
    let client = host.create_client(TENANT_A).with_http_client(http2_client);
    let task = start_waiting_task(&client).await;
    let clients = [client.with_binding(Binding::Grpc), client];
    let mut streams = Vec::new();
    let refusal = loop {
        match clients[streams.len() % 2].subscribe_to_task(&task).await {
            Ok(stream) => streams.push(stream),
            Err(error) => break error,
        }
        assert!(streams.len() < OPEN_FILE_LIMIT);
    };
    assert_retryable(Err::<(), _>(refusal), "open requests");
    assert_other_tenant_is_served(&host).await;
}

#[tokio::test]
async fn connection_quota_limits_open_requests_on_every_binding() {
    let host = create_setup("[tenants.a.quota]\nconnections = 2").start().await;
    let client = host.create_client(TENANT_A);
    let task = start_waiting_task(&client).await;
    let mut streams = Vec::new();
    for binding in [Binding::Rest, Binding::Grpc] {
        let client = client.with_binding(binding);
        streams.push(wait_until("a subscription opens", async || client.subscribe_to_task(&task).await.ok()).await);
    }
    client
        .for_each_binding(async |client| assert_retryable(client.try_get_task(&task).await, "quota.connections"))
        .await;
    let ping = json!({ "jsonrpc": "2.0", "id": 1, "method": "ping" });
    let mcp_response = client.build_request(reqwest::Method::POST, "/mcp").json(&ping).send().await.unwrap();
    assert_eq!(mcp_response.status(), 429);
    assert_other_tenant_is_served(&host).await;

    streams.pop();
    wait_until("the closed stream is released", async || client.try_get_task(&task).await.ok()).await;
}

#[tokio::test]
async fn idle_connections_are_evicted_oldest_first_and_lock_nobody_out() {
    let host = create_setup("read_timeout = '1h'").open_file_limit(OPEN_FILE_LIMIT).start().await;
    let listing_request = "GET /tenants/b/tasks?pageSize=1";
    let mut keep_alive_connection = open_request(&host, listing_request, 0).await;
    assert_eq!(read_status(&mut keep_alive_connection).await, 200);
    let mut idle_connections = Vec::new();
    for _ in 0..OPEN_FILE_LIMIT + 50 {
        idle_connections.push(TcpStream::connect(host.get_address()).await.unwrap());
    }
    assert_other_tenant_is_served(&host).await;
    let read_count = timeout(TIMEOUT, idle_connections[0].read(&mut [0])).await.expect("the oldest is closed");
    assert_eq!(read_count.unwrap(), 0);

    // It is older still, but the flood has more idle connections than its tenant.
    keep_alive_connection
        .write_all(b"GET /healthz HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\r\n")
        .await
        .unwrap();
    let mut responses = String::new();
    timeout(TIMEOUT, keep_alive_connection.read_to_string(&mut responses)).await.unwrap().unwrap();
    assert!(responses.ends_with(r#"{"status":"ok"}"#), "{responses}");
}

#[tokio::test]
async fn incomplete_headers_are_evicted_before_they_exhaust_memory() {
    let host = create_setup("read_timeout = '1h'").open_file_limit(OPEN_FILE_LIMIT).start().await;
    let partial_request = format!("GET / HTTP/1.1\r\nx-padding: {}", "x".repeat(200_000));
    // Fewer than the connection limit, and 24 MB in total.
    let mut connections = Vec::new();
    for _ in 0..120 {
        let mut connection = TcpStream::connect(host.get_address()).await.unwrap();
        // The connection may be evicted during the write.
        let _ = connection.write_all(partial_request.as_bytes()).await;
        connections.push(connection);
    }
    let series = r#"warren_budget_refusals_total{resource="connections",tenant="@unauthenticated"}"#;
    wait_until("a connection is evicted", async || (read_metric(&host, series).await > 0).then_some(())).await;
    assert_other_tenant_is_served(&host).await;
}

#[tokio::test]
async fn idle_timeout_closes_an_idle_connection_but_not_an_open_request() {
    let host = Setup::new(&["misbehave"]).config("[server]\nidle_timeout = '500ms'").start().await;
    let task = host.create_client("").send_message(build_text_message("sleep 1500")).await;
    assert_eq!(warren_tests::get_state(&task), "completed");
    let mut connection = open_request(&host, "GET /healthz", 0).await;
    let mut response = String::new();
    timeout(TIMEOUT, connection.read_to_string(&mut response)).await.expect("the host closes the connection").unwrap();
    assert!(response.starts_with("HTTP/1.1 200"), "{response}");
}
