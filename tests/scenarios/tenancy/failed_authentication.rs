//! The rate limit on failed authentication.

use reqwest::Method;
use serde_json::json;
use warren_tests::{Client, Setup};

use super::{
    AdminClient, format_hashed_key,
    issuer::Issuer,
    tokens::{build_oidc_config, check_token},
};

/// Returns the number of attempts that got a 401 first.
async fn fail_until_limited(create_client: impl Fn(usize) -> Client) -> usize {
    for attempt in 0..1000 {
        match check_token(&create_client(attempt), "wrong").await.as_str() {
            "RESOURCE_EXHAUSTED" => return attempt,
            reason => assert_eq!(reason, "UNAUTHENTICATED"),
        }
    }
    panic!("failed attempts were never limited");
}

#[tokio::test]
async fn failures_are_limited_while_valid_credentials_pass() {
    let issuer = Issuer::start().await;
    let config =
        format!("tenants.default.keys.alice = {}\n{}", format_hashed_key("a"), build_oidc_config(&issuer.url, ""));
    let host = Setup::new(&["probe"]).config(&config).start().await;
    // The peer is not a trusted proxy, so its forwarding header is ignored.
    let create_client =
        |attempt| host.create_client("").header("x-forwarded-for", &format!("192.0.2.{}", attempt % 256));
    assert!(fail_until_limited(create_client).await >= 100);

    let client = host.create_client("");
    assert_eq!(check_token(&client, "a").await, "OK");
    assert_eq!(check_token(&client, &issuer.issue_token(json!({}))).await, "OK");
    assert_eq!(check_token(&client, &issuer.issue_token(json!({ "exp": 1 }))).await, "UNAUTHENTICATED");
    AdminClient::from_host(&host).get_json("/tenants").await;
    let guessing_client = AdminClient::with_token(&host, "wrong");
    let mut statuses = Vec::new();
    for _ in 0..50 {
        statuses.push(guessing_client.send_request(Method::GET, "/tenants", "").await.0);
    }
    assert!(statuses.contains(&429), "the admin API shares the limit: {statuses:?}");
}

#[tokio::test]
async fn clients_behind_a_trusted_proxy_are_limited_separately() {
    let config =
        format!("server.trusted_proxies = [\"127.0.0.1\"]\ntenants.default.keys.alice = {}", format_hashed_key("a"));
    let host = Setup::new(&["probe"]).config(&config).start().await;
    let create_client = |forwarded_for: &str| host.create_client("").header("x-forwarded-for", forwarded_for);
    // Only the last entry is the proxy's, and an IPv6 client is its /64.
    fail_until_limited(|attempt| create_client(&format!("192.0.2.{}, 2001:db8::{attempt}", attempt % 256))).await;
    assert!(fail_until_limited(|_| create_client("2001:db8:0:1::1")).await >= 100);
}
