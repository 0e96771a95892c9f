//! An OpenID Connect issuer: JWKS discovery, and refreshes at a rate that clients cannot raise.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use anyhow::{Context as _, ensure};
use arc_swap::ArcSwapOption;
use bytes::Bytes;
use futures::{
    FutureExt as _,
    future::{BoxFuture, Shared},
};
use parking_lot::Mutex;
use serde::{Deserialize, de::DeserializeOwned};
use url::Url;
use warren_host_a2a::{self as a2a, ErrorKind};
use warren_host_config::{KeyHash, Oidc};
use warren_host_outbound::{EgressClient, EgressPolicy};

use super::jwt::{KeySet, UnverifiedToken};
use crate::caller::Caller;

/// Rate-limits JWKS fetches: any client can send a token with an unknown `kid`, which triggers one.
const MIN_FETCH_INTERVAL: Duration = Duration::from_secs(5);
const FETCH_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_DOCUMENT_BYTES: usize = 1 << 20;

/// How long stale keys stay valid while the issuer is unreachable.
const OUTAGE_GRACE_PERIOD: Duration = Duration::from_secs(86_400);

type SharedFetch = Shared<BoxFuture<'static, ()>>;

pub(super) struct OidcIssuer {
    config: Oidc,
    egress: EgressClient,
    keys: ArcSwapOption<KeySet>,
    last_fetch: Mutex<Option<(Instant, SharedFetch)>>,
    is_fetching: AtomicBool,
    is_failing: AtomicBool,
}

impl OidcIssuer {
    pub fn new(config: Oidc, egress: EgressClient) -> Arc<Self> {
        Arc::new(Self {
            config,
            egress,
            keys: ArcSwapOption::empty(),
            last_fetch: Mutex::default(),
            is_fetching: AtomicBool::new(false),
            is_failing: AtomicBool::new(false),
        })
    }

    /// The caller of a token that the current keys have already verified.
    pub fn get_cached_caller(self: &Arc<Self>, hash: KeyHash) -> Option<Caller> {
        self.get_usable_keys()?.get_cached_caller(hash)
    }

    /// None if no key of the issuer signed the token.
    pub async fn verify_token(self: &Arc<Self>, token: &UnverifiedToken<'_>) -> a2a::Result<Option<Caller>> {
        let cached_keys = self.get_usable_keys();
        if let Some(result) = cached_keys.as_ref().and_then(|keys| keys.verify_token(token, &self.config)) {
            return result.map(Some);
        }
        self.fetch_if_due().await;
        let keys = self.get_usable_keys().ok_or_else(|| {
            ErrorKind::Unavailable
                .with_message("the keys of the token's issuer cannot be fetched")
                .with_retry_after(MIN_FETCH_INTERVAL)
        })?;
        let is_new = cached_keys.is_none_or(|cached_keys| !Arc::ptr_eq(&cached_keys, &keys));
        if is_new { keys.verify_token(token, &self.config).transpose() } else { Ok(None) }
    }

    /// Stale-while-revalidate: stale keys are refreshed in the background. After a long idle period they are unusable
    /// until a refresh has been attempted, because a key may have been revoked in the meantime.
    fn get_usable_keys(self: &Arc<Self>) -> Option<Arc<KeySet>> {
        let keys = self.keys.load_full()?;
        let refresh_interval = self.config.refresh.0;
        let Some(staleness) = keys.age().checked_sub(refresh_interval) else { return Some(keys) };
        drop(self.fetch_if_due());
        let grace_period = if self.is_failing.load(Ordering::Relaxed) {
            OUTAGE_GRACE_PERIOD
        } else {
            refresh_interval.max(Duration::from_secs(1))
        };
        (staleness < grace_period).then_some(keys)
    }

    /// Starts a fetch unless one is running or recent (single flight), and returns the latest fetch to await.
    fn fetch_if_due(self: &Arc<Self>) -> SharedFetch {
        let mut last_fetch = self.last_fetch.lock();
        let is_recent = |start_time: &Instant| start_time.elapsed() < MIN_FETCH_INTERVAL.min(self.config.refresh.0);
        match &*last_fetch {
            Some((start_time, fetch)) if is_recent(start_time) || self.is_fetching.load(Ordering::Acquire) => {
                fetch.clone()
            }
            _ => {
                self.is_fetching.store(true, Ordering::Release);
                let fetch = tokio::spawn(self.clone().refresh_keys()).map(drop).boxed().shared();
                last_fetch.insert((Instant::now(), fetch)).1.clone()
            }
        }
    }

    async fn refresh_keys(self: Arc<Self>) {
        let fetched =
            tokio::time::timeout(FETCH_TIMEOUT, self.fetch_keys()).await.context("the request timed out").flatten();
        self.is_failing.store(fetched.is_err(), Ordering::Relaxed);
        match fetched {
            Ok(keys) => {
                let key_ids = keys.unsupported_key_ids();
                if key_ids != self.keys.load().as_deref().map(KeySet::unsupported_key_ids).unwrap_or_default()
                    && !key_ids.is_empty()
                {
                    tracing::warn!(?key_ids, "{} has keys of an unsupported type or algorithm", self.config.issuer);
                }
                self.keys.store(Some(Arc::new(keys)));
            }
            Err(error) => {
                tracing::warn!(problem = format!("{error:#}"), "cannot fetch the keys of {}", self.config.issuer)
            }
        }
        self.is_fetching.store(false, Ordering::Release);
    }

    async fn fetch_keys(&self) -> anyhow::Result<KeySet> {
        #[derive(Deserialize)]
        struct DiscoveryDocument {
            issuer: String,
            jwks_uri: Url,
        }
        #[derive(Deserialize)]
        struct JwkSet {
            keys: Vec<serde_json::Value>,
        }
        let (url, policy) = match &self.config.jwks_url {
            Some(url) => (url.clone(), EgressPolicy::Unrestricted),
            None => {
                let issuer = self.config.issuer.trim_end_matches('/');
                let discovery_url = Url::parse(&format!("{issuer}/.well-known/openid-configuration"))?;
                let discovery: DiscoveryDocument =
                    fetch_json(&self.egress, EgressPolicy::Unrestricted, &discovery_url).await?;
                ensure!(
                    discovery.issuer.trim_end_matches('/') == issuer,
                    "the discovery document names a different issuer, {:?}",
                    discovery.issuer
                );
                // SSRF guard: the operator configured the issuer's origin, not other origins that it refers to.
                let is_same_origin = discovery.jwks_uri.origin() == discovery_url.origin();
                (
                    discovery.jwks_uri,
                    if is_same_origin { EgressPolicy::Unrestricted } else { EgressPolicy::PublicHttpsOr(&[]) },
                )
            }
        };
        Ok(KeySet::new(fetch_json::<JwkSet>(&self.egress, policy, &url).await?.keys))
    }
}

async fn fetch_json<T: DeserializeOwned>(
    egress: &EgressClient,
    policy: EgressPolicy<'_>,
    url: &Url,
) -> anyhow::Result<T> {
    let request = http::Request::get(url.as_str()).header(http::header::ACCEPT, "application/json");
    let response = egress.send(policy, request.body(Bytes::new())?, FETCH_TIMEOUT).await?;
    ensure!(response.status().is_success(), "{url} returned status {}", response.status());
    let body = response.into_body().read_to_end(MAX_DOCUMENT_BYTES).await?;
    serde_json::from_slice(&body).with_context(|| format!("{url} returned an invalid OpenID Connect document"))
}
