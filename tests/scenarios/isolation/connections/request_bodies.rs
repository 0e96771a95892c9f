use serde_json::json;
use tokio::io::AsyncWriteExt as _;
use warren_tests::{Binding, Client, build_text_message, client::for_each_binding, get_state, wait_until};

use super::support::{
    TENANT_A, TENANT_B, assert_other_tenant_is_served, assert_retryable, create_setup, open_request, read_metric,
};

const USED_BYTES_SERIES: &str = r#"warren_budget_used{resource="request_body_bytes"}"#;

#[tokio::test]
async fn half_sent_bodies_of_one_tenant_leave_memory_for_another() {
    let host = create_setup("memory = '512MiB'\nread_timeout = '1h'").start().await;
    let mut uploads = Vec::new();
    for _ in 0..143 {
        let mut upload = open_request(&host, &format!("POST {TENANT_A}"), 16_000_000).await;
        upload.write_all(&[b' '; 10_000]).await.unwrap();
        uploads.push(upload);
    }
    let refusal_series = r#"warren_budget_refusals_total{resource="request_body_bytes",tenant="a"}"#;
    let poll_refusals = async || {
        let admitted_count = read_metric(&host, USED_BYTES_SERIES).await / 16_000_000;
        (admitted_count + read_metric(&host, refusal_series).await == 143).then_some(admitted_count)
    };
    assert!((1..10).contains(&wait_until("every upload is admitted or refused", poll_refusals).await));

    // Whitespace makes the body large, and its message cheap to process.
    let body = json!({ "message": build_text_message("hello") }).to_string() + &" ".repeat(10_000_000);
    let request = host.create_client(TENANT_B).build_request(reqwest::Method::POST, "/message:send");
    assert_eq!(request.header("a2a-version", "1.0").body(body).send().await.unwrap().status(), 200);

    let large_message = build_text_message(&"x".repeat(5_000_000));
    let client_of_b = host.create_client(TENANT_B).with_binding(Binding::Grpc);
    let params =
        json!({ "message": large_message, "configuration": { "returnImmediately": true, "historyLength": 0 } });
    let result = client_of_b.call_method("SendMessage", params).await.unwrap();
    assert_eq!(get_state(&result["task"]), "submitted");
    for_each_binding(Binding::V1, async |binding| {
        let message = build_text_message(&"x".repeat(10_000_000));
        let result = Client::new(binding, &host.url, TENANT_A).try_send_message(message).await;
        assert_retryable(result.map(drop), "request body bytes");
    })
    .await;
    assert_other_tenant_is_served(&host).await;

    drop(uploads);
    wait_until("the memory is released", async || (read_metric(&host, USED_BYTES_SERIES).await == 0).then_some(()))
        .await;
}
