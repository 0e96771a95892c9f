//! The single outbound HTTP client. To prevent SSRF, it connects only to addresses that the request's policy allows,
//! and follows no redirects.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Request, Response, Version, header};
use http_body_util::{BodyExt as _, Full};
use tokio::time::Instant;
use warren_host_a2a::Id;
use warren_host_config::{Config, ConfigDuration, Secret};

use super::{
    body::ResponseBody,
    budgets::{EgressBudgets, RequestClass},
    headers::get_trace_headers,
    origin::Origin,
    policy::EgressPolicy,
    pool::{PoolCache, PoolKey},
    proxy::{ProxyEnvironment, ProxySelector},
    resolver::{LookupFunction, look_up_system_addresses},
    route::{ProxyMode, ProxyUse},
};
use crate::error::{BoxError, Code, Error, Result};

/// Holds the share of the host's own requests. No tenant can have this name.
const HOST_TENANT: &str = "(host)";

/// A handle to the HTTP client. Clones share the connection pools and the budgets.
#[derive(Clone)]
pub struct EgressClient {
    state: Arc<EgressState>,
    tenant: Id,
}

struct EgressState {
    pools: PoolCache,
    budgets: EgressBudgets,
    proxies: ProxySelector,
}

impl EgressClient {
    /// Reads the proxy environment variables. The handle is for the host's own requests.
    pub fn new() -> anyhow::Result<Self> {
        Self::with_environment(ProxyEnvironment::read(|name| std::env::var(name).ok()), look_up_system_addresses)
    }

    pub(super) fn with_environment(
        environment: ProxyEnvironment,
        look_up_addresses: LookupFunction,
    ) -> anyhow::Result<Self> {
        let environment = Arc::new(environment);
        let state = EgressState {
            pools: PoolCache::new(environment.clone(), look_up_addresses)?,
            budgets: EgressBudgets::new(),
            proxies: ProxySelector::new(environment),
        };
        Ok(Self { state: Arc::new(state), tenant: HOST_TENANT.into() })
    }

    /// Returns a handle whose requests, connections and DNS lookups count toward the share of `tenant`.
    pub fn for_tenant(&self, tenant: &Id) -> Self {
        Self { state: self.state.clone(), tenant: tenant.clone() }
    }

    /// Applies `server.outbound_proxy` to all later requests, on every handle.
    pub fn apply_config(&self, config: &Config) {
        self.state.proxies.set_configured_proxy(config.server.outbound_proxy.as_ref().map(Secret::expose));
    }

    /// Pass false while the host has one tenant, which may then use the whole capacity.
    pub fn set_shared(&self, is_shared: bool) {
        self.state.budgets.set_shared(is_shared);
    }

    /// Sends a request. `timeout` applies to the response headers and then to each read of the body.
    ///
    /// A request whose version is HTTP/2 uses only HTTP/2, with prior knowledge if the URL is `http://`. A guest's
    /// request always negotiates the version.
    pub async fn send(
        &self,
        policy: EgressPolicy<'_>,
        request: Request<impl Into<Bytes>>,
        timeout: Duration,
    ) -> Result<Response<ResponseBody>> {
        self.send_streaming(policy, request.map(|body| Full::new(body.into())), timeout).await
    }

    /// Like [`Self::send`], with a streaming request body.
    pub async fn send_streaming(
        &self,
        policy: EgressPolicy<'_>,
        request: Request<impl http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static>,
        timeout: Duration,
    ) -> Result<Response<ResponseBody>> {
        let origin = Origin::from_uri(request.uri())?;
        let key = self.build_pool_key(policy, &origin, request.version())?;
        let mut request = request.map(|body| body.map_err(Into::into).boxed_unsync());
        *request.version_mut() = if key.is_http2_only { Version::HTTP_2 } else { Version::HTTP_11 };
        add_default_headers(request.headers_mut());
        if let Some(ProxyUse { proxy, mode: ProxyMode::Forward }) = &key.proxy_use {
            request.headers_mut().extend(proxy.build_authorization().map(|value| (header::PROXY_AUTHORIZATION, value)));
        }

        let add_origin = |error: Error| error.with_context(format_args!("cannot reach {origin}"));
        let budgets = self.state.budgets.get(key.class);
        let started_at = Instant::now();
        let permit =
            budgets.requests.acquire(&self.tenant, 1, timeout).await.map_err(|error| add_origin(error.into()))?;
        let send_request = async { self.state.pools.get_pool(&key, budgets).await.request(request).await };
        match tokio::time::timeout(timeout.saturating_sub(started_at.elapsed()), send_request).await {
            Ok(Ok(response)) => Ok(response.map(|incoming| ResponseBody::new(incoming, timeout, permit))),
            Ok(Err(error)) => Err(add_origin(Error::from_source_chain(&error))),
            Err(_) => {
                Err(Code::Timeout
                    .with_message(format_args!("{origin} did not respond within {}", ConfigDuration(timeout))))
            }
        }
    }

    fn build_pool_key(&self, policy: EgressPolicy<'_>, origin: &Origin, version: Version) -> Result<PoolKey> {
        let allowed_addresses = policy.check_origin(origin)?;
        let class = RequestClass::from(policy);
        let is_http2_only = version == Version::HTTP_2 && class != RequestClass::Guest;
        let proxy = self.state.proxies.select_proxy(origin)?;
        Ok(PoolKey {
            tenant: self.tenant.clone(),
            class,
            allowed_addresses,
            proxy_use: proxy.map(|proxy| ProxyUse::new(proxy, policy, origin, is_http2_only)),
            uses_tls: origin.tls,
            is_http2_only,
        })
    }
}

fn add_default_headers(headers: &mut HeaderMap) {
    let user_agent = HeaderValue::from_static(concat!("warren/", env!("CARGO_PKG_VERSION")));
    headers.entry(header::USER_AGENT).or_insert(user_agent);
    if !headers.contains_key("traceparent") {
        let trace_headers = get_trace_headers().filter_map(|(name, value)| Some((name, value.try_into().ok()?)));
        headers.extend(trace_headers.map(|(name, value)| (HeaderName::from_static(name), value)));
    }
}
