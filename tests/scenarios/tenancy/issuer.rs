//! An OpenID Connect issuer on loopback.

use std::sync::{Arc, Mutex, MutexGuard};

use aws_lc_rs::{
    rand::SystemRandom,
    rsa,
    signature::{self, EcdsaKeyPair, Ed25519KeyPair, KeyPair as _},
};
use axum::{Json, Router, extract::State, http::StatusCode, routing::get};
use base64::{Engine as _, engine::general_purpose::URL_SAFE_NO_PAD};
use serde_json::{Value, json};

pub fn encode_base64(bytes: impl AsRef<[u8]>) -> String {
    URL_SAFE_NO_PAD.encode(bytes)
}

pub fn get_unix_time() -> u64 {
    jsonwebtoken::get_current_timestamp()
}

type SignFn = Box<dyn Fn(&[u8]) -> Vec<u8> + Send + Sync>;

pub struct Signer {
    pub header: Value,
    pub jwk: Value,
    sign: SignFn,
}

impl Signer {
    pub fn new(algorithm: &str, id: &str) -> Self {
        let (mut jwk, sign): (Value, SignFn) = match algorithm {
            "ES256" => {
                let key_pair = EcdsaKeyPair::generate(&signature::ECDSA_P256_SHA256_FIXED_SIGNING).unwrap();
                let (x, y) = key_pair.public_key().as_ref()[1..].split_at(32);
                let jwk = json!({ "kty": "EC", "crv": "P-256", "x": encode_base64(x), "y": encode_base64(y) });
                (jwk, Box::new(move |text| key_pair.sign(&SystemRandom::new(), text).unwrap().as_ref().into()))
            }
            "RS256" => {
                let key_pair = rsa::KeyPair::generate(rsa::KeySize::Rsa2048).unwrap();
                let rsa::PublicKeyComponents::<Vec<u8>> { n, e } = key_pair.public_key().into();
                let sign = move |text: &[u8]| {
                    let mut signature_bytes = vec![0; key_pair.public_modulus_len()];
                    key_pair
                        .sign(&signature::RSA_PKCS1_SHA256, &SystemRandom::new(), text, &mut signature_bytes)
                        .unwrap();
                    signature_bytes
                };
                (json!({ "kty": "RSA", "n": encode_base64(n), "e": encode_base64(e) }), Box::new(sign))
            }
            "EdDSA" => {
                let key_pair = Ed25519KeyPair::generate().unwrap();
                let jwk = json!({ "kty": "OKP", "crv": "Ed25519", "x": encode_base64(key_pair.public_key()) });
                (jwk, Box::new(move |text| key_pair.sign(text).as_ref().into()))
            }
            "HS256" => {
                let key = aws_lc_rs::hmac::Key::new(aws_lc_rs::hmac::HMAC_SHA256, &[7; 32]);
                let sign = move |text: &[u8]| aws_lc_rs::hmac::sign(&key, text).as_ref().into();
                (json!({ "kty": "oct", "k": encode_base64([7; 32]) }), Box::new(sign))
            }
            _ => (json!({ "kty": "unheard-of" }), Box::new(|_| Vec::new())),
        };
        jwk["kid"] = id.into();
        Self { header: json!({ "alg": algorithm, "kid": id }), jwk, sign }
    }

    pub fn sign_claims(&self, claims: &Value) -> String {
        let text = format!("{}.{}", encode_base64(self.header.to_string()), encode_base64(claims.to_string()));
        format!("{text}.{}", encode_base64((self.sign)(text.as_bytes())))
    }
}

#[derive(Default)]
pub struct IssuerState {
    pub discovery: Value,
    pub keys: Vec<Value>,
    pub is_down: bool,
    /// The number of JWKS requests.
    pub fetch_count: usize,
}

pub struct Issuer {
    pub url: String,
    pub signer: Signer,
    state: Arc<Mutex<IssuerState>>,
}

impl Issuer {
    pub async fn start() -> Self {
        type SharedState = State<Arc<Mutex<IssuerState>>>;
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let signer = Signer::new("ES256", "first");
        let discovery = json!({ "issuer": url, "jwks_uri": format!("{url}/keys") });
        let state =
            Arc::new(Mutex::new(IssuerState { discovery, keys: vec![signer.jwk.clone()], ..IssuerState::default() }));
        let serve_discovery = async |State(state): SharedState| Json(state.lock().unwrap().discovery.clone());
        let serve_keys = async |State(state): SharedState| {
            let mut state = state.lock().unwrap();
            state.fetch_count += 1;
            if state.is_down { Err(StatusCode::BAD_GATEWAY) } else { Ok(Json(json!({ "keys": state.keys }))) }
        };
        let routes = Router::new()
            .route("/.well-known/openid-configuration", get(serve_discovery))
            .route("/keys", get(serve_keys));
        tokio::spawn(axum::serve(listener, routes.with_state(state.clone())).into_future());
        Self { url, signer, state }
    }

    pub fn lock_state(&self) -> MutexGuard<'_, IssuerState> {
        self.state.lock().unwrap()
    }

    /// Builds valid claims with `overrides` applied. A null value removes the claim.
    pub fn build_claims(&self, overrides: Value) -> Value {
        let mut claims = json!({ "iss": self.url, "aud": "warren", "sub": "carol", "exp": get_unix_time() + 3600 });
        let members = claims.as_object_mut().unwrap();
        members.extend(overrides.as_object().unwrap().clone());
        members.retain(|_, value| !value.is_null());
        claims
    }

    pub fn issue_token(&self, overrides: Value) -> String {
        self.signer.sign_claims(&self.build_claims(overrides))
    }
}
