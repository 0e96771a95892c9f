//! Signed cards. The `interop` scenarios have the official SDKs verify them too.

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED, UnparsedPublicKey};
use base64::{Engine as _, engine::general_purpose::URL_SAFE_NO_PAD as BASE64};
use rcgen::KeyPair;
use reqwest::Method;
use serde_json::{Value, json};
use warren_tests::{Binding, Host, Setup, client::for_each_binding, wait_until};

use super::{API_KEY, get_v1_card};

const CONFIG: &str = r#"
server.signing_key = "signing.pem"

[tenants.default]
keys.alice = { env = "KEY" }
agents.echo.card.name = "Café"
agents.echo.extended_card.description = "For members"
"#;

pub fn generate_key() -> KeyPair {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap()
}

fn create_setup(key: impl AsRef<[u8]>) -> Setup {
    let setup = Setup::new(&["echo"]).config(CONFIG).env("KEY", API_KEY);
    setup.write_file("signing.pem", key);
    setup
}

fn decode_base64(text: &Value) -> Vec<u8> {
    BASE64.decode(text.as_str().unwrap()).unwrap()
}

/// Verifies as the specification does, which keeps empty values. For ASCII keys and no numbers, the canonical form of
/// RFC 8785 is JSON with sorted keys.
fn is_signed_by(mut card: Value, key: &[u8]) -> bool {
    let signatures = card.as_object_mut().unwrap().remove("signatures").unwrap_or_default();
    card.sort_all_objects();
    signatures.as_array().into_iter().flatten().any(|entry| {
        let signing_input = format!("{}.{}", entry["protected"].as_str().unwrap(), BASE64.encode(card.to_string()));
        let key = UnparsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, key);
        key.verify(signing_input.as_bytes(), &decode_base64(&entry["signature"])).is_ok()
    })
}

async fn get_published_key(host: &Host) -> Value {
    let response = host.create_client("").build_request(Method::GET, "/.well-known/jwks.json").send().await.unwrap();
    response.json::<Value>().await.unwrap()["keys"][0].take()
}

#[tokio::test]
async fn cards_are_signed_with_the_published_key() {
    let key = generate_key();
    let host = create_setup(key.serialize_pem()).start().await;
    let mut card = get_v1_card(&host.create_client("")).await;
    let published_jwk = get_published_key(&host).await;
    assert_eq!(
        [vec![4], decode_base64(&published_jwk["x"]), decode_base64(&published_jwk["y"])].concat(),
        key.public_key_raw()
    );
    assert_eq!(published_jwk.get("d"), None);

    let protected: Value = serde_json::from_slice(&decode_base64(&card["signatures"][0]["protected"])).unwrap();
    let jku = format!("{}/.well-known/jwks.json", host.url);
    assert_eq!(protected, json!({ "alg": "ES256", "typ": "JOSE", "kid": published_jwk["kid"], "jku": jku }));
    assert!(is_signed_by(card.clone(), key.public_key_raw()));
    card["name"] = "Cafe".into();
    assert!(!is_signed_by(card, key.public_key_raw()));

    for_each_binding(Binding::V1, async |binding| {
        let extended_card = host
            .create_client("")
            .with_binding(binding)
            .bearer(API_KEY)
            .call_method("GetExtendedAgentCard", json!({}))
            .await
            .unwrap();
        assert!(is_signed_by(extended_card.clone(), key.public_key_raw()), "{extended_card}");
    })
    .await;
}

#[tokio::test]
async fn client_supplied_host_is_never_signed() {
    let key = generate_key();
    let host = create_setup(key.serialize_pem()).start().await;
    let spoofing_client = host.create_client("").header("host", "chosen.test");
    assert_eq!(get_v1_card(&spoofing_client).await.get("signatures"), None);

    host.write_file("warren.toml", format!("server.public_url = \"https://agents.test\"\n{CONFIG}"));
    let poll_signed_card =
        async || Some(get_v1_card(&spoofing_client).await).filter(|card| card["signatures"].is_array());
    let card = wait_until("the card is signed", poll_signed_card).await;
    assert_eq!(card["supportedInterfaces"][0]["url"], "https://agents.test");
    assert!(is_signed_by(card, key.public_key_raw()));
}

#[tokio::test]
async fn a_new_key_is_used_without_a_restart() {
    let host = create_setup(generate_key().serialize_pem()).start().await;
    let previous_jwk = get_published_key(&host).await;
    let key = generate_key();
    host.write_file("signing.pem", key.serialize_pem());
    let is_resigned =
        async || is_signed_by(get_v1_card(&host.create_client("")).await, key.public_key_raw()).then_some(());
    wait_until("the card is signed with the new key", is_resigned).await;
    assert_ne!(get_published_key(&host).await["kid"], previous_jwk["kid"]);
}

#[tokio::test]
async fn unsupported_key_type_fails_startup_with_a_keygen_hint() {
    let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384).unwrap();
    let log = create_setup(key.serialize_pem()).try_start().await.err().expect("a startup error");
    assert!(log.contains("server.signing_key") && log.contains("openssl genpkey"), "{log}");
}
