use std::collections::HashMap;

use serde_json::json;
use warren_tests::{Host, Setup, build_data_message, build_text_message, client::create_http_client, wait_until};

async fn scrape_metrics(host: &Host) -> HashMap<String, f64> {
    let response =
        create_http_client().get(format!("{}/metrics", host.url)).send().await.unwrap().error_for_status().unwrap();
    assert!(response.headers()["content-type"].to_str().unwrap().starts_with("application/openmetrics-text"));
    let body = response.text().await.unwrap();
    assert!(body.ends_with("# EOF\n"));
    let samples = body.lines().filter(|line| !line.starts_with('#')).map(|line| line.rsplit_once(' ').unwrap());
    samples.map(|(series, value)| (series.into(), value.parse().unwrap())).collect()
}

#[tokio::test]
async fn metrics_count_requests_and_per_agent_usage() {
    let host = Host::start_with_plugins(&["reverse", "acme/probe"]).await;
    let probe_client = host.create_client("/tenants/acme");
    for _ in 0..3 {
        host.create_agent_client("reverse").send_message(build_text_message("abc")).await;
    }
    probe_client.send_message(build_data_message(json!({ "op": "throw", "text": "no" }))).await;
    probe_client.start_task(build_data_message(json!({ "op": "sleep", "ms": 600_000 }))).await;
    probe_client.try_get_task(&json!({ "id": "none" })).await.unwrap_err();
    probe_client.call_method("SendMessage", json!({})).await.unwrap_err();

    let expected = [
        (r#"warren_requests_total{surface="jsonrpc",outcome="ok"}"#, 5.0),
        (r#"warren_requests_total{surface="jsonrpc",outcome="not_found"}"#, 1.0),
        (r#"warren_requests_total{surface="jsonrpc",outcome="invalid"}"#, 1.0),
        (r#"warren_requests_total{surface="rest",outcome="ok"}"#, 0.0),
        (r#"warren_request_duration_seconds_count{surface="jsonrpc"}"#, 7.0),
        (r#"warren_tasks_total{tenant="default",agent="reverse"}"#, 3.0),
        (r#"warren_turn_failures_total{tenant="acme",agent="probe"}"#, 1.0),
        (r#"warren_running_turns{tenant="acme"}"#, 1.0),
        (r#"warren_agents{tenant="acme"}"#, 1.0),
    ];
    let metrics = scrape_metrics(&host).await;
    for (series, value) in expected {
        assert_eq!(metrics.get(series), Some(&value), "{series}");
    }
    let positive_series = [
        r#"warren_request_duration_seconds_sum{surface="jsonrpc"}"#,
        r#"warren_guest_cpu_seconds_total{tenant="default",agent="reverse"}"#,
        r#"warren_sandbox_memory_bytes{tenant="acme"}"#,
        "process_resident_memory_bytes",
        "process_open_fds",
        "process_cpu_seconds_total",
    ];
    for series in positive_series {
        assert!(metrics[series] > 0.0, "{series}");
    }
    let turns_series = r#"warren_turns_total{tenant="default",agent="reverse"}"#;
    wait_until("three turns are counted", async || (scrape_metrics(&host).await[turns_series] == 3.0).then_some(()))
        .await;
}

#[tokio::test]
async fn a_client_cannot_add_a_series() {
    let host = Host::start_with_plugins(&["reverse"]).await;
    host.create_client("").send_message(build_text_message("abc")).await;
    let initial_metrics = scrape_metrics(&host).await;
    for base in ["/tenants/made-up", "/agents/made-up", "/made-up"] {
        host.create_client(base).try_send_message(build_text_message("abc")).await.unwrap_err();
    }
    host.create_client("").call_method("MadeUp", json!({})).await.unwrap_err();
    let final_metrics = scrape_metrics(&host).await;
    assert_eq!(final_metrics.keys().filter(|series| !initial_metrics.contains_key(*series)).count(), 0);
}

#[tokio::test]
async fn metrics_need_the_admin_token_unless_the_request_is_local() {
    const TOKEN: &str = "an-admin-token-of-some-length-0123456789";
    let setup = Setup::new(&[]).config("server.admin_token = { env = \"ADMIN\" }");
    let host = setup.env("ADMIN", TOKEN).start().await;
    // What a reverse proxy on the same machine would send.
    let build_proxied_request =
        || create_http_client().get(format!("{}/metrics", host.url)).header("host", "agents.example.com");
    assert_eq!(build_proxied_request().send().await.unwrap().status(), 401);
    assert_eq!(build_proxied_request().bearer_auth("another").send().await.unwrap().status(), 401);
    assert_eq!(build_proxied_request().bearer_auth(TOKEN).send().await.unwrap().status(), 200);
}
