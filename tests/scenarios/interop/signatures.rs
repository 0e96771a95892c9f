//! The Python and JavaScript SDKs check a card's signature with the key that its `jku` names.

use axum::{Json, Router, routing::get};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use warren_tests::client::create_http_client;

use super::{
    bridge::Bridge,
    fixture::{BASE_PATHS, Fixture},
    sdk_client::SdkClient,
};

const CARD_PATH: &str = "/.well-known/agent-card.json";

async fn verify_card(sdk: &mut Bridge, url: &str) -> Result<Value, String> {
    sdk.try_call_method("connect", json!({ "url": url, "binding": "JSONRPC", "verify": true })).await
}

/// Serves `card` from another origin, as a cache or registry would, and verifies it.
async fn verify_card_copy(sdk: &mut Bridge, card: Value) -> Result<Value, String> {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().route(CARD_PATH, get(async move || Json(card)))).into_future());
    verify_card(sdk, &url).await
}

async fn assert_only_signed_card_is_accepted(mut sdk: Bridge) {
    let fixture = Fixture::start("").await;
    for (path, key) in BASE_PATHS {
        let url = fixture.get_url(path);
        let verified_card = verify_card(&mut sdk, &url).await.unwrap_or_else(|error| panic!("at {path:?}: {error}"));
        assert_eq!(verified_card["name"], "Café");

        // The empty version requests the card with the 0.3 fields merged in.
        for version in ["1.0", ""] {
            let response = create_http_client()
                .get(format!("{url}{CARD_PATH}"))
                .header("a2a-version", version)
                .send()
                .await
                .unwrap();
            let card: Value = response.json().await.unwrap();
            let extension = &card["capabilities"]["extensions"][0];
            assert!(extension["uri"] == "urn:warren:test:probe" && extension["required"] != true, "{card}");
            verify_card_copy(&mut sdk, card.clone()).await.unwrap_or_else(|error| panic!("{error}: {card}"));

            let scheme = key.map(|_| "/securitySchemes/apiKey/apiKeySecurityScheme/name");
            let fields = ["/name", "/supportedInterfaces/0/url", "/capabilities/extensions/0/uri"];
            for field in fields.into_iter().chain(scheme) {
                let mut tampered_card = card.clone();
                // A merged card has each security scheme in both formats, and the SDKs differ in which they keep.
                let v03_field = field.replace("/apiKeySecurityScheme", "");
                tampered_card.pointer_mut(&v03_field).into_iter().for_each(|name| *name = json!("Cafe"));
                *tampered_card.pointer_mut(field).unwrap() = json!("Cafe");
                let error = verify_card_copy(&mut sdk, tampered_card).await.expect_err(field);
                assert!(error.contains("No valid signature"), "{error}");
            }
        }
    }
}

#[tokio::test]
async fn python_sdk_accepts_only_an_unmodified_signed_card() {
    assert_only_signed_card_is_accepted(Bridge::start_python("py1")).await;
}

#[tokio::test]
async fn javascript_sdk_accepts_only_an_unmodified_signed_card() {
    assert_only_signed_card_is_accepted(Bridge::start_javascript()).await;
}
