//! OIDC bearer tokens.

use std::time::Instant;

use serde_json::{Value, json};
use warren_tests::{Binding, Client, Host, Setup, build_text_message, run_op, wait_until};

use super::issuer::{Issuer, Signer, get_unix_time};

pub(super) fn build_oidc_config(issuer: &str, extra_config: &str) -> String {
    format!("[tenants.default.oidc]\nissuer = \"{issuer}\"\naudience = \"warren\"\n{extra_config}")
}

pub(super) async fn start_host(issuer: &Issuer, extra_config: &str) -> Host {
    Setup::new(&["probe"]).config(&build_oidc_config(&issuer.url, extra_config)).start().await
}

/// Returns `OK`, or the error reason.
pub(super) async fn check_token(client: &Client, token: &str) -> String {
    client
        .clone()
        .bearer(token)
        .call_method("ListTasks", json!({}))
        .await
        .map_or_else(|failure| failure.reason, |_| "OK".into())
}

async fn wait_for_token_result(client: &Client, token: &str, expected: &str) {
    wait_until(&format!("the token is {expected}"), async || {
        (check_token(client, token).await == expected).then_some(())
    })
    .await;
}

#[tokio::test]
async fn token_subject_and_scopes_reach_the_turn() {
    let issuer = Issuer::start().await;
    let signers = [Signer::new("RS256", "rsa"), Signer::new("EdDSA", "ed"), Signer::new("ES256", "ec")];
    issuer.lock_state().keys.push(Signer::new("future", "skipped").jwk);
    issuer.lock_state().keys.extend(signers.iter().map(|signer| signer.jwk.clone()));
    let host = Setup::new(&["probe"]).config(&build_oidc_config(&format!("{}/", issuer.url), "")).start().await;
    let scopes = [
        json!({ "scope": "read  write" }),
        json!({ "scp": ["read", "write"] }),
        json!({ "scp": "read write", "aud": ["other", "warren"] }),
    ];
    for (signer, claims) in signers.iter().zip(scopes) {
        let token = signer.sign_claims(&issuer.build_claims(claims));
        for binding in Binding::ALL {
            let task_info =
                run_op(&host.create_client("").with_binding(binding).bearer(&token), json!({ "op": "task" })).await;
            assert_eq!(task_info["caller"], format!("{}#carol", issuer.url));
            assert_eq!(task_info["scopes"], json!(["read", "write"]));
        }
    }
    let [.., mut signer_without_kid] = signers;
    signer_without_kid.header = json!({ "alg": "ES256" });
    assert_eq!(
        check_token(&host.create_client(""), &signer_without_kid.sign_claims(&issuer.build_claims(json!({})))).await,
        "OK"
    );
    assert_eq!(issuer.lock_state().fetch_count, 1);
}

#[tokio::test]
async fn expired_wrong_audience_unsigned_and_forged_tokens_are_rejected() {
    let issuer = Issuer::start().await;
    let hmac_signer = Signer::new("HS256", "shared");
    let mut encryption_signer = Signer::new("ES256", "enc");
    let mut pinned_signer = Signer::new("ES256", "pinned");
    encryption_signer.jwk["use"] = "enc".into();
    pinned_signer.jwk["alg"] = "ES384".into();
    issuer
        .lock_state()
        .keys
        .extend([&hmac_signer, &encryption_signer, &pinned_signer].map(|signer| signer.jwk.clone()));
    let mut embedded_key_signer = Signer::new("ES256", "own");
    embedded_key_signer.header["jwk"] = embedded_key_signer.jwk.clone();
    let host = start_host(&issuer, "").await;

    let valid_token = issuer.issue_token(json!({}));
    let claims = issuer.build_claims(json!({}));
    let get_signature = |token: &str| token.rsplit('.').next().unwrap().to_owned();
    let other_token = issuer.issue_token(json!({ "sub": "root" }));
    let issue_token = |overrides: Value| issuer.issue_token(overrides);
    let cases = [
        (issue_token(json!({ "exp": get_unix_time() - 120 })), "has expired"),
        (issue_token(json!({ "nbf": get_unix_time() + 3000 })), "is not valid yet"),
        (issue_token(json!({ "aud": "another" })), "another audience"),
        (issue_token(json!({ "iss": format!("{}/other", issuer.url) })), "another issuer"),
        (issue_token(json!({ "exp": null })), "has no `exp`"),
        (issue_token(json!({ "aud": null })), "has no `aud`"),
        (issue_token(json!({ "iss": null })), "has no `iss`"),
        (issue_token(json!({ "sub": null })), "has no `sub`"),
        (issue_token(json!({ "sub": "" })), "needs a `sub`"),
        (issue_token(json!({ "sub": "a\0b" })), "needs a `sub`"),
        (issue_token(json!({ "exp": "never" })), "malformed"),
        (Signer::new("none", "first").sign_claims(&claims), "not a JWT signed with"),
        (hmac_signer.sign_claims(&claims), "not a JWT signed with"),
        (Signer::new("ES256", "first").sign_claims(&claims), "no key of the issuer"),
        (encryption_signer.sign_claims(&claims), "no key of the issuer"),
        (pinned_signer.sign_claims(&claims), "no key of the issuer"),
        (embedded_key_signer.sign_claims(&claims), "no key of the issuer"),
        (other_token.replace(&get_signature(&other_token), &get_signature(&valid_token)), "no key of the issuer"),
        (valid_token.replace(&get_signature(&valid_token), ""), "no key of the issuer"),
        ("a.b.c".into(), "not a JWT signed with"),
        ("plain".into(), "not valid"),
    ];
    for binding in Binding::ALL {
        let client = host.create_client("").with_binding(binding);
        client.clone().bearer(&valid_token).send_message(build_text_message("hello")).await;
        for (token, fragment) in &cases {
            let failure =
                client.clone().bearer(token).try_send_message(build_text_message("hello")).await.expect_err(fragment);
            assert!(
                failure.reason == "UNAUTHENTICATED" && failure.message.contains(fragment),
                "{fragment}: {failure:?}"
            );
        }
    }
    assert!(!host.read_log().contains(&get_signature(&valid_token)));
}

#[tokio::test]
async fn cached_token_still_expires() {
    let issuer = Issuer::start().await;
    let host = start_host(&issuer, "").await;
    // Each token stays within the clock skew leeway for 2 more seconds.
    let poll_accepted_token = async || {
        let token = issuer.issue_token(json!({ "exp": get_unix_time() - 28 }));
        (check_token(&host.create_client(""), &token).await == "OK").then_some(token)
    };
    let token = wait_until("a token is accepted", poll_accepted_token).await;
    wait_for_token_result(&host.create_client(""), &token, "UNAUTHENTICATED").await;
}

#[tokio::test]
async fn rotated_key_is_fetched_and_jwks_refreshes_are_rate_limited() {
    let issuer = Issuer::start().await;
    let host = start_host(&issuer, "").await;
    let client = host.create_client("");
    let start_time = Instant::now();
    let old_token = issuer.issue_token(json!({}));
    assert_eq!(check_token(&client, &old_token).await, "OK");

    let forged_tokens: Vec<_> = (0..50)
        .map(|index| Signer::new("ES256", &index.to_string()).sign_claims(&issuer.build_claims(json!({}))))
        .collect();
    for result in futures::future::join_all(forged_tokens.iter().map(|token| check_token(&client, token))).await {
        assert_eq!(result, "UNAUTHENTICATED");
    }
    let next_signer = Signer::new("ES256", "second");
    issuer.lock_state().keys = vec![next_signer.jwk.clone()];
    wait_for_token_result(&client, &next_signer.sign_claims(&issuer.build_claims(json!({}))), "OK").await;
    // The polling above may have reached the rate limit on failed attempts.
    let result = check_token(&client, &old_token).await;
    assert!(["UNAUTHENTICATED", "RESOURCE_EXHAUSTED"].contains(&result.as_str()), "the key was rotated out: {result}");
    assert!(issuer.lock_state().fetch_count as u64 <= 1 + start_time.elapsed().as_secs() / 5);
}

#[tokio::test]
async fn cached_keys_survive_an_outage_and_a_revoked_key_is_rejected() {
    let issuer = Issuer::start().await;
    issuer.lock_state().is_down = true;
    let host = start_host(&issuer, "refresh = \"100ms\"").await;
    let client = host.create_client("");
    let token = issuer.issue_token(json!({}));
    let failure = client.clone().bearer(&token).try_send_message(build_text_message("hello")).await.unwrap_err();
    assert!(failure.reason == "UNAVAILABLE" && failure.has_retry_hint, "{failure:?}");
    issuer.lock_state().is_down = false;
    wait_for_token_result(&client, &token, "OK").await;

    issuer.lock_state().is_down = true;
    let initial_fetch_count = issuer.lock_state().fetch_count;
    wait_until("many fetches have failed", async || {
        assert_eq!(check_token(&client, &token).await, "OK");
        (issuer.lock_state().fetch_count > initial_fetch_count + 15).then_some(())
    })
    .await;

    issuer.lock_state().keys.clear();
    issuer.lock_state().is_down = false;
    wait_for_token_result(&client, &token, "UNAUTHENTICATED").await;
}

#[tokio::test]
async fn discovery_cannot_point_the_host_at_another_internal_server() {
    let issuer = Issuer::start().await;
    let other_issuer = Issuer::start().await;
    let other_jwks_url = format!("{}/keys", other_issuer.url);
    issuer.lock_state().discovery["jwks_uri"] = other_jwks_url.clone().into();
    let host = start_host(&issuer, "").await;
    let client = host.create_client("");
    let token = other_issuer.signer.sign_claims(&issuer.build_claims(json!({})));
    assert_eq!(check_token(&client, &token).await, "UNAVAILABLE");
    assert_eq!(other_issuer.lock_state().fetch_count, 0);

    host.write_file("warren.toml", build_oidc_config(&issuer.url, &format!("jwks_url = \"{other_jwks_url}\"")));
    wait_for_token_result(&client, &token, "OK").await;

    other_issuer.lock_state().discovery["issuer"] = issuer.url.clone().into();
    host.write_file("warren.toml", build_oidc_config(&other_issuer.url, ""));
    wait_for_token_result(&client, &other_issuer.issue_token(json!({})), "UNAVAILABLE").await;
    host.wait_for_log("names a different issuer").await;
}

#[tokio::test]
async fn insecure_issuer_url_is_a_config_error() {
    let issuer = Issuer::start().await;
    let plaintext_url = issuer.url.replace("127.0.0.1", "0.0.0.0");
    for (issuer, fragment) in [(&*plaintext_url, "use https"), ("no scheme", "`issuer` must be a URL")] {
        let log = Setup::new(&[]).config(&build_oidc_config(issuer, "")).try_start().await.err().unwrap();
        assert!(log.contains(fragment), "{log}");
    }
}
