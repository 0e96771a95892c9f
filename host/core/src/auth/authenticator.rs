//! The credentials and request rate limit of one tenant, built once per catalog snapshot.

use std::{collections::HashMap, net::IpAddr, sync::Arc};

use warren_host_a2a::{self as a2a, ErrorKind, Id};
use warren_host_config::{KeyHash, TenantConfig};
use warren_host_outbound::EgressClient;

use super::{
    failure_limit::record_authentication_failure, issuer::OidcIssuer, jwt::UnverifiedToken,
    rate_limit::RequestRateLimiter,
};
use crate::caller::Caller;

pub(crate) struct TenantAuthenticator {
    tenant_name: Id,
    config: Arc<TenantConfig>,
    /// Indexed by hash, so lookup time leaks nothing about a key.
    api_keys: Arc<HashMap<KeyHash, Caller>>,
    issuer: Option<Arc<OidcIssuer>>,
    rate_limiter: Option<Arc<RequestRateLimiter>>,
}

impl TenantAuthenticator {
    /// Reuses the API key index, the JWKS and the rate limiter of `previous` where their configuration is unchanged.
    pub fn new(tenant_name: &str, config: Arc<TenantConfig>, egress: &EgressClient, previous: Option<&Self>) -> Self {
        let api_keys = previous
            .filter(|previous| Arc::ptr_eq(&previous.config, &config))
            .map_or_else(|| Arc::new(index_api_keys(tenant_name, &config)), |previous| previous.api_keys.clone());
        let issuer = previous
            .filter(|previous| previous.config.oidc == config.oidc)
            .and_then(|previous| previous.issuer.clone())
            .or_else(|| config.oidc.clone().map(|oidc| OidcIssuer::new(oidc, egress.for_tenant(&tenant_name.into()))));
        let rate_limiter = previous
            .filter(|previous| previous.config.quota.rate == config.quota.rate)
            .and_then(|previous| previous.rate_limiter.clone())
            .or_else(|| config.quota.rate.map(|rate| Arc::new(RequestRateLimiter::new(rate))));
        Self { tenant_name: tenant_name.into(), config, api_keys, issuer, rate_limiter }
    }

    /// Identifies the caller that sent `credential`, and counts the request against `quota.rate`.
    pub async fn authenticate(&self, credential: Option<&str>, client_address: IpAddr) -> a2a::Result<Caller> {
        let has_credentials = self.config.has_credentials();
        let caller = match credential.filter(|_| has_credentials) {
            Some(credential) => self.verify_credential(credential, client_address).await?,
            None if has_credentials && !self.config.public => {
                let message = "send `Authorization: Bearer KEY` or `X-API-Key: KEY`";
                return Err(ErrorKind::Unauthenticated.with_message(message));
            }
            None => Caller { is_public_anonymous: self.config.public, ..Caller::default() },
        };
        if let Some(rate_limiter) = &self.rate_limiter {
            rate_limiter.check_rate(&caller)?;
        }
        Ok(caller)
    }

    /// A token that the issuer signed does not count as a failure, even if it is refused: its client needs the 401 to
    /// renew it.
    async fn verify_credential(&self, credential: &str, client_address: IpAddr) -> a2a::Result<Caller> {
        let hash = KeyHash::from_key(credential);
        let record_failure = |error| record_authentication_failure(&self.tenant_name, client_address, error);
        let reject = |reason| record_failure(ErrorKind::Unauthenticated.with_message(reason));
        if let Some(caller) = self.api_keys.get(&hash) {
            return Ok(caller.clone());
        }
        let issuer = self.issuer.as_ref().filter(|_| credential.matches('.').count() == 2);
        let issuer = issuer.ok_or_else(|| reject("the credential is not valid"))?;
        if let Some(caller) = issuer.get_cached_caller(hash) {
            return Ok(caller);
        }
        // Boxed, because this future is embedded in every request's future.
        Box::pin(async {
            let token = UnverifiedToken::parse(credential, hash).map_err(record_failure)?;
            issuer.verify_token(&token).await?.ok_or_else(|| reject("no key of the issuer signed the token"))
        })
        .await
    }
}

fn index_api_keys(tenant_name: &str, config: &TenantConfig) -> HashMap<KeyHash, Caller> {
    let mut api_keys = HashMap::<_, Caller>::new();
    for (name, key) in &config.keys {
        let caller = Caller { name: name.to_arc(), scopes: key.scopes.clone(), is_public_anonymous: false };
        let first_name = &api_keys.entry(key.sha256).or_insert(caller).name;
        if **first_name != *name.as_str() {
            tracing::warn!(
                tenant = %tenant_name,
                "the keys {first_name} and {name} are the same; both authenticate as {first_name}"
            );
        }
    }
    api_keys
}
