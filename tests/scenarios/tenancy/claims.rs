//! Claim mapping and required claims of OIDC tokens.

use serde_json::json;
use warren_tests::{Setup, run_op};

use super::{
    issuer::{Issuer, Signer},
    tokens::{build_oidc_config, check_token, start_host},
};

#[tokio::test]
async fn scope_claim_maps_roles_to_scopes() {
    let issuer = Issuer::start().await;
    let host =
        start_host(&issuer, r#"scope_claim = ["roles", "realm_access.roles", "https://acme.example/roles"]"#).await;
    let claim_sets = [
        json!({ "roles": ["billing"], "scope": "ignored" }),
        json!({ "realm_access": { "roles": ["billing"] } }),
        json!({ "https://acme.example/roles": "billing" }),
    ];
    for claims in claim_sets {
        let client = host.create_client("").bearer(&issuer.issue_token(claims));
        assert_eq!(run_op(&client, json!({ "op": "task" })).await["scopes"], json!(["billing"]));
    }
}

#[tokio::test]
async fn audience_claim_replaces_aud() {
    let issuer = Issuer::start().await;
    let config =
        build_oidc_config(&issuer.url, r#"audience_claim = "client_id""#).replace("\"warren\"", r#"["a", "b"]"#);
    let host = Setup::new(&["probe"]).config(&config).start().await;
    for (claims, expected) in [
        (json!({ "aud": null, "client_id": "b" }), "OK"),
        (json!({ "aud": "a", "client_id": "other" }), "UNAUTHENTICATED"),
        (json!({ "aud": "a" }), "UNAUTHENTICATED"),
    ] {
        assert_eq!(
            check_token(&host.create_client(""), &issuer.issue_token(claims.clone())).await,
            expected,
            "{claims}"
        );
    }
}

#[tokio::test]
async fn ed25519_is_accepted_under_both_names_and_unsupported_keys_are_logged() {
    let issuer = Issuer::start().await;
    let mut signer = Signer::new("EdDSA", "ed");
    signer.jwk["alg"] = "Ed25519".into();
    issuer.lock_state().keys.extend([signer.jwk.clone(), Signer::new("future", "post-quantum").jwk]);
    let host = start_host(&issuer, "").await;
    for algorithm in ["Ed25519", "EdDSA"] {
        signer.header["alg"] = algorithm.into();
        let token = signer.sign_claims(&issuer.build_claims(json!({})));
        assert_eq!(check_token(&host.create_client(""), &token).await, "OK", "{algorithm}");
    }
    host.wait_for_log("post-quantum").await;
}

#[tokio::test]
async fn every_required_claim_must_match() {
    let issuer = Issuer::start().await;
    let requirements = r#"required_claims = { sub = ["repo:acme/*"], groups = "ops", email = ["*@acme.example"] }"#;
    let host = start_host(&issuer, requirements).await;
    for (overrides, expected) in [
        (json!({}), "OK"),
        (json!({ "email_verified": true, "groups": "ops" }), "OK"),
        (json!({ "sub": "repo:other/app" }), "PERMISSION_DENIED"),
        (json!({ "groups": ["dev"] }), "PERMISSION_DENIED"),
        (json!({ "groups": null }), "PERMISSION_DENIED"),
        (json!({ "email_verified": false }), "PERMISSION_DENIED"),
    ] {
        let mut claims = json!({ "sub": "repo:acme/app", "groups": ["dev", "ops"], "email": "a@acme.example" });
        claims.as_object_mut().unwrap().extend(overrides.as_object().unwrap().clone());
        assert_eq!(check_token(&host.create_client(""), &issuer.issue_token(claims)).await, expected, "{overrides}");
    }
}

#[tokio::test]
async fn shared_issuer_needs_required_claims() {
    // Keys come from the loopback issuer, so the named one is never contacted.
    let issuer = Issuer::start().await;
    let jwks_url = format!("jwks_url = \"{}/keys\"\n", issuer.url);
    let github = "https://token.actions.githubusercontent.com";
    for shared_issuer in [github, "https://Accounts.Google.com/"] {
        let setup = Setup::new(&[]).config(&build_oidc_config(shared_issuer, &jwks_url));
        let log = setup.try_start().await.err().unwrap();
        assert!(log.contains("required_claims"), "{log}");
    }
    let config = build_oidc_config(github, &format!("{jwks_url}required_claims.repository_owner = [\"acme\"]"));
    let host = Setup::new(&["probe"]).config(&config).start().await;
    for (owner, expected) in [("acme", "OK"), ("other", "PERMISSION_DENIED")] {
        let token = issuer.issue_token(json!({ "iss": github, "repository_owner": owner }));
        assert_eq!(check_token(&host.create_client(""), &token).await, expected);
    }
}
