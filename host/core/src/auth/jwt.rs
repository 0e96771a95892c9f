//! Verification of a bearer JWT's signature against an issuer's JWKS.

use std::time::{Duration, Instant};

use base64::{Engine as _, engine::general_purpose::URL_SAFE_NO_PAD};
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, get_current_timestamp, jwk::Jwk};
use quick_cache::sync::Cache;
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::Value;
use warren_host_a2a as a2a;
use warren_host_config::{KeyHash, Oidc};

use super::claims::{AcceptedToken, Claims, build_token_error};
use crate::caller::Caller;

/// Large enough for tokens that list a user's groups.
const MAX_TOKEN_BYTES: usize = 16 << 10;

/// Bounds the signature checks for a token without a `kid`.
const MAX_CANDIDATE_KEYS: usize = 8;

/// A few megabytes. An evicted token costs one more signature check.
const MAX_CACHED_TOKENS: usize = 10_000;

/// A JWT whose header is parsed and whose signature is not yet verified.
pub(super) struct UnverifiedToken<'a> {
    /// The encoded header and payload.
    signed_text: &'a str,
    payload: &'a str,
    signature: &'a str,
    hash: KeyHash,
    algorithm: Algorithm,
    key_id: Option<String>,
}

impl<'a> UnverifiedToken<'a> {
    pub fn parse(text: &'a str, hash: KeyHash) -> a2a::Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            alg: String,
            kid: Option<String>,
            crit: Option<IgnoredAny>,
        }
        if text.len() > MAX_TOKEN_BYTES {
            return Err(build_token_error(&format!("is too long: the limit is {MAX_TOKEN_BYTES} bytes")));
        }
        let build_format_error = || build_token_error("is not a JWT signed with RSA, ECDSA or EdDSA");
        let (signed_text, signature) = text.rsplit_once('.').ok_or_else(build_format_error)?;
        let (header, payload) = signed_text.split_once('.').ok_or_else(build_format_error)?;
        let header: Header = decode_segment(header).ok_or_else(build_format_error)?;
        let algorithm = parse_algorithm(&header.alg).ok_or_else(build_format_error)?;
        if header.crit.is_some() {
            return Err(build_token_error("needs an extension that is not supported"));
        }
        Ok(Self { signed_text, payload, signature, hash, algorithm, key_id: header.kid })
    }
}

fn decode_segment<T: DeserializeOwned>(segment: &str) -> Option<T> {
    serde_json::from_slice(&URL_SAFE_NO_PAD.decode(segment).ok()?).ok()
}

/// HMAC is rejected: with a shared secret, any verifier can also forge tokens.
fn parse_algorithm(name: &str) -> Option<Algorithm> {
    // RFC 9864 names the curve, and deprecates `EdDSA`.
    let algorithm: Algorithm = if name == "Ed25519" { "EdDSA" } else { name }.parse().ok()?;
    (algorithm.family() != AlgorithmFamily::Hmac).then_some(algorithm)
}

struct VerificationKey {
    id: Option<String>,
    /// The JWK's `alg`, which restricts the key to one algorithm.
    algorithm: Option<Algorithm>,
    key: DecodingKey,
}

impl VerificationKey {
    fn from_jwk(mut jwk_json: Value) -> Option<Self> {
        let algorithm = match jwk_json.as_object_mut()?.remove("alg") {
            None | Some(Value::Null) => None,
            Some(name) => Some(parse_algorithm(name.as_str()?)?),
        };
        let jwk: Jwk = serde_json::from_value(jwk_json).ok()?;
        Some(Self { key: DecodingKey::from_jwk(&jwk).ok()?, id: jwk.common.key_id, algorithm })
    }

    fn is_candidate(&self, token: &UnverifiedToken<'_>) -> bool {
        self.key.family() == token.algorithm.family()
            && self.algorithm.is_none_or(|algorithm| algorithm == token.algorithm)
            && (token.key_id.is_none() || self.id == token.key_id)
    }

    fn has_signed(&self, token: &UnverifiedToken<'_>) -> bool {
        jsonwebtoken::crypto::verify(token.signature, token.signed_text.as_bytes(), &self.key, token.algorithm)
            .unwrap_or(false)
    }
}

/// The keys of one JWKS fetch. The cache of verified tokens lives here, so revoking a key invalidates it.
pub(super) struct KeySet {
    keys: Vec<VerificationKey>,
    /// The `kid` of each signing key whose type or algorithm is not supported.
    unsupported_key_ids: Vec<String>,
    fetched_at: Instant,
    accepted_tokens: Cache<KeyHash, AcceptedToken>,
}

impl KeySet {
    pub fn new(jwks: Vec<Value>) -> Self {
        let mut keys = Vec::new();
        let mut unsupported_key_ids = Vec::new();
        for jwk in jwks.into_iter().filter(|jwk| jwk["use"].as_str().is_none_or(|key_use| key_use == "sig")) {
            let key_id = jwk["kid"].as_str().unwrap_or_default().to_owned();
            match VerificationKey::from_jwk(jwk) {
                Some(key) => keys.push(key),
                None => unsupported_key_ids.push(key_id),
            }
        }
        Self { keys, unsupported_key_ids, fetched_at: Instant::now(), accepted_tokens: Cache::new(MAX_CACHED_TOKENS) }
    }

    pub fn age(&self) -> Duration {
        self.fetched_at.elapsed()
    }

    pub fn unsupported_key_ids(&self) -> &[String] {
        &self.unsupported_key_ids
    }

    pub fn get_cached_caller(&self, hash: KeyHash) -> Option<Caller> {
        self.accepted_tokens
            .get(&hash)
            .filter(|token| get_current_timestamp() <= token.expires_at)
            .map(|token| token.caller)
    }

    /// None if none of these keys signed the token.
    pub fn verify_token(&self, token: &UnverifiedToken<'_>, config: &Oidc) -> Option<a2a::Result<Caller>> {
        let mut candidates = self.keys.iter().filter(|key| key.is_candidate(token)).take(MAX_CANDIDATE_KEYS);
        candidates.any(|key| key.has_signed(token)).then(|| {
            let claims: Claims = decode_segment(token.payload).ok_or_else(|| build_token_error("is malformed"))?;
            let accepted = claims.validate(config)?;
            self.accepted_tokens.insert(token.hash, accepted.clone());
            Ok(accepted.caller)
        })
    }
}
