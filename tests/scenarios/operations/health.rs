//! Health probes, and the error that an unavailable host returns.

use warren_tests::{ClientError, Host, client::create_http_client, wait_until};

/// Returns the HTTP status of `/healthz` or `/readyz`.
pub async fn get_probe_status(host: &Host, name: &str) -> u16 {
    create_http_client().get(format!("{}/{name}", host.url)).send().await.unwrap().status().as_u16()
}

pub async fn wait_until_ready(host: &Host) {
    wait_until("the host is ready", async || (get_probe_status(host, "readyz").await == 200).then_some(())).await;
}

#[track_caller]
pub fn assert_retryable(failure: &ClientError) {
    assert!(failure.reason == "UNAVAILABLE" && failure.has_retry_hint, "{failure:?}");
}
