//! Card signatures: detached JWS with ES256, over RFC 8785 JSON.

use anyhow::anyhow;
use aws_lc_rs::{
    digest::{SHA256, digest},
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair as _},
};
use base64::{Engine as _, engine::general_purpose::URL_SAFE_NO_PAD as BASE64};
use serde_json::{Value, json};

use crate::tls::parse_private_key;

pub(super) const JWKS_FILE: &str = "jwks.json";

pub(super) struct CardSigner {
    key: EcdsaKeyPair,
    /// The key's RFC 7638 thumbprint.
    pub key_id: String,
    /// In JWK format.
    pub public_key: Value,
}

impl CardSigner {
    pub fn from_pem([pem]: [&[u8]; 1]) -> anyhow::Result<Self> {
        let key =
            EcdsaKeyPair::from_private_key_der(&ECDSA_P256_SHA256_FIXED_SIGNING, parse_private_key(pem)?.secret_der());
        let key = key.map_err(|_| {
            anyhow!(
                "the key is not a P-256 key; generate one with \
                 `openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256`"
            )
        })?;
        // An uncompressed point: a tag, then the two coordinates.
        let (x, y) = key.public_key().as_ref()[1..].split_at(32);
        let mut public_key = json!({ "kty": "EC", "crv": "P-256", "x": BASE64.encode(x), "y": BASE64.encode(y) });
        let key_id = BASE64.encode(digest(&SHA256, &serde_json_canonicalizer::to_vec(&public_key)?));
        for (name, value) in [("kid", key_id.as_str()), ("alg", "ES256"), ("use", "sig")] {
            public_key[name] = value.into();
        }
        Ok(Self { key, key_id, public_key })
    }

    /// Returns the card's `signatures`. The official SDKs remove empty values before verifying and the specification
    /// does not, so both forms are signed when they differ.
    pub fn sign_card(&self, card: &Value, host_url: &str) -> Value {
        let jwks_url = format!("{host_url}/.well-known/{JWKS_FILE}");
        let protected = json!({ "alg": "ES256", "typ": "JOSE", "kid": self.key_id, "jku": jwks_url });
        let protected = BASE64.encode(protected.to_string());
        let mut pruned = card.clone();
        prune_empty_values(&mut pruned);
        let sign = |payload: &Value| {
            let payload = BASE64.encode(serde_json_canonicalizer::to_vec(payload).ok()?);
            let signature = self.key.sign(&SystemRandom::new(), format!("{protected}.{payload}").as_bytes()).ok()?;
            Some(json!({ "protected": protected, "signature": BASE64.encode(signature) }))
        };
        [&pruned].into_iter().chain((pruned != *card).then_some(card)).filter_map(sign).collect()
    }
}

/// Recursively removes empty values, and returns whether `value` is non-empty afterwards.
fn prune_empty_values(value: &mut Value) -> bool {
    match value {
        Value::Null => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => {
            items.retain_mut(prune_empty_values);
            !items.is_empty()
        }
        Value::Object(members) => {
            members.retain(|_, member| prune_empty_values(member));
            !members.is_empty()
        }
        Value::Bool(_) | Value::Number(_) => true,
    }
}
