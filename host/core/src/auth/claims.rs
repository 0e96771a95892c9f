//! Validates the claims of a token whose signature is verified, and maps them to a caller.

use std::borrow::Cow;

use jsonwebtoken::get_current_timestamp;
use serde::Deserialize;
use serde_json::{Map, Value};
use warren_host_a2a::{self as a2a, Error, ErrorKind};
use warren_host_config::Oidc;

use crate::caller::Caller;

/// The tolerated clock skew.
const LEEWAY_SECONDS: u64 = 30;

/// The limit on `sub` in OpenID Connect Core, section 2.
const MAX_SUBJECT_BYTES: usize = 255;

#[derive(Deserialize)]
pub(super) struct Claims(Map<String, Value>);

#[derive(Clone)]
pub(super) struct AcceptedToken {
    pub caller: Caller,
    /// In Unix seconds, with the leeway.
    pub expires_at: u64,
}

pub(super) fn build_token_error(reason: &str) -> Error {
    ErrorKind::Unauthenticated.with_message(format_args!("the token {reason}"))
}

impl Claims {
    pub fn validate(&self, config: &Oidc) -> a2a::Result<AcceptedToken> {
        let expires_at = self.validate_lifetime()?;
        let issuer = config.issuer.trim_end_matches('/');
        if self.require_string("iss")?.trim_end_matches('/') != issuer {
            return Err(build_token_error("is from another issuer"));
        }
        self.require_claim(&config.audience_claim)?;
        let is_audience = |value: Cow<'_, str>| config.audiences.iter().any(|audience| *audience == value);
        if !self.iter_values(&config.audience_claim).any(is_audience) {
            return Err(build_token_error("is for another audience"));
        }
        let subject = self.require_string("sub")?;
        if subject.is_empty() || subject.len() > MAX_SUBJECT_BYTES || subject.contains(char::is_control) {
            return Err(build_token_error(&format!(
                "needs a `sub` of 1 to {MAX_SUBJECT_BYTES} bytes, without control characters"
            )));
        }
        self.check_required_claims(config)?;

        let mut scopes = Vec::new();
        for value in config.scope_claims.iter().flat_map(|name| self.iter_values(name)) {
            scopes.extend(value.split_whitespace().map(String::from));
        }
        // A subject is unique only within its issuer, and a tenant's issuer may change.
        let caller = Caller { name: format!("{issuer}#{subject}").into(), scopes, is_public_anonymous: false };
        Ok(AcceptedToken { caller, expires_at })
    }

    fn validate_lifetime(&self) -> a2a::Result<u64> {
        let read_time = |name| {
            let seconds = self.require_claim(name)?.as_f64();
            seconds.map(|seconds| seconds as u64).ok_or_else(|| build_token_error(&format!("has a malformed `{name}`")))
        };
        let now = get_current_timestamp();
        let expires_at = read_time("exp")?.saturating_add(LEEWAY_SECONDS);
        if expires_at < now {
            return Err(build_token_error("has expired"));
        }
        if self.0.contains_key("nbf") && read_time("nbf")? > now + LEEWAY_SECONDS {
            return Err(build_token_error("is not valid yet"));
        }
        Ok(expires_at)
    }

    fn check_required_claims(&self, config: &Oidc) -> a2a::Result<()> {
        for (name, patterns) in &config.required_claims {
            // Some issuers let a user enter any address, and mark it as unverified.
            let is_unverified = name == "email" && self.iter_values("email_verified").any(|value| value == "false");
            let is_match = |value: Cow<'_, str>| patterns.iter().any(|pattern| pattern.matches(&value));
            if is_unverified || !self.iter_values(name).any(is_match) {
                return Err(ErrorKind::Forbidden
                    .with_message(format_args!("the token's `{name}` does not satisfy oidc.required_claims")));
            }
        }
        Ok(())
    }

    /// `name` is a claim, or else a dotted path into one, such as Keycloak's `realm_access.roles`.
    fn find_claim(&self, name: &str) -> Option<&Value> {
        self.0.get(name).or_else(|| {
            let (first, rest) = name.split_once('.')?;
            rest.split('.').try_fold(self.0.get(first)?, |value, member| value.get(member))
        })
    }

    fn require_claim(&self, name: &str) -> a2a::Result<&Value> {
        self.find_claim(name).ok_or_else(|| build_token_error(&format!("has no `{name}`")))
    }

    fn require_string(&self, name: &str) -> a2a::Result<&str> {
        self.require_claim(name)?.as_str().ok_or_else(|| build_token_error(&format!("has a malformed `{name}`")))
    }

    /// The text of a scalar claim, or of each scalar in an array.
    fn iter_values(&self, name: &str) -> impl Iterator<Item = Cow<'_, str>> {
        let claim =
            self.find_claim(name).map(|claim| claim.as_array().map_or(std::slice::from_ref(claim), Vec::as_slice));
        claim.into_iter().flatten().filter_map(|value| match value {
            Value::String(text) => Some(text.into()),
            Value::Bool(_) | Value::Number(_) => Some(value.to_string().into()),
            _ => None,
        })
    }
}
