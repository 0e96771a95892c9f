//! Connection pools, each restricted to one tenant and one set of allowed addresses.

use std::{convert::Infallible, sync::Arc, time::Duration};

use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;
use hyper_util::{
    client::legacy::Client,
    rt::{TokioExecutor, TokioTimer},
};
use quick_cache::sync::Cache;
use rustls::{ClientConfig, ConfigBuilder, RootCertStore, WantsVerifier};
use tokio::sync::OnceCell;
use warren_host_a2a::Id;

use super::{
    budgets::{ClassBudgets, RequestClass},
    connector::{Connector, Dialer},
    policy::AllowedAddresses,
    proxy::ProxyEnvironment,
    resolver::{LookupFunction, Resolver},
    route::{ProxyUse, Router},
};
use crate::error::BoxError;

/// Keys derive from the configuration. An eviction closes only idle connections.
const POOL_CACHE_CAPACITY: usize = 4096;
const MAX_IDLE_CONNECTIONS_PER_HOST: usize = 32;
/// Below the 5 s keep-alive timeout of Node.js and Uvicorn, so that reuse does not race with the server's close.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);
const MAX_HEADER_BYTES: u32 = 64 << 10;

pub(super) type ConnectionPool = Client<Connector, UnsyncBoxBody<Bytes, BoxError>>;

pub(super) struct PoolCache {
    tls_builder: ConfigBuilder<ClientConfig, WantsVerifier>,
    /// Loaded by the first request that uses TLS.
    root_certificates: OnceCell<Arc<RootCertStore>>,
    environment: Arc<ProxyEnvironment>,
    look_up_addresses: LookupFunction,
    pools: Cache<PoolKey, Arc<ConnectionPool>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct PoolKey {
    /// On a shared HTTP/2 connection, one tenant could occupy all the streams that the server allows.
    pub tenant: Id,
    pub class: RequestClass,
    /// A request reuses only connections that its own policy would allow.
    pub allowed_addresses: AllowedAddresses,
    pub proxy_use: Option<ProxyUse>,
    pub uses_tls: bool,
    pub is_http2_only: bool,
}

impl PoolCache {
    pub fn new(environment: Arc<ProxyEnvironment>, look_up_addresses: LookupFunction) -> Result<Self, rustls::Error> {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        Ok(Self {
            tls_builder: ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?,
            root_certificates: OnceCell::new(),
            environment,
            look_up_addresses,
            pools: Cache::new(POOL_CACHE_CAPACITY),
        })
    }

    /// `budgets` are those of `key.class`.
    pub async fn get_pool(&self, key: &PoolKey, budgets: &ClassBudgets) -> Arc<ConnectionPool> {
        let needs_roots = key.uses_tls || key.proxy_use.as_ref().is_some_and(|proxy_use| proxy_use.proxy.origin.tls);
        let root_certificates =
            if needs_roots { Some(self.root_certificates.get_or_init(load_system_roots).await) } else { None };
        let Ok(pool) = self.pools.get_or_insert_with(key, || {
            let root_certificates = root_certificates.cloned().unwrap_or_else(|| RootCertStore::empty().into());
            Ok::<_, Infallible>(Arc::new(self.create_pool(key.clone(), budgets, root_certificates)))
        });
        pool
    }

    fn create_pool(&self, key: PoolKey, budgets: &ClassBudgets, roots: Arc<RootCertStore>) -> ConnectionPool {
        let PoolKey { tenant, allowed_addresses, proxy_use, is_http2_only, .. } = key;
        let proxy_tls = self.tls_builder.clone().with_root_certificates(roots).with_no_client_auth();
        let mut origin_tls = proxy_tls.clone();
        origin_tls.alpn_protocols.push(b"h2".into());
        origin_tls.alpn_protocols.extend((!is_http2_only).then(|| b"http/1.1".into()));
        let dialer = Dialer {
            resolver: Resolver::new(self.look_up_addresses, budgets.dns_lookups.clone(), tenant.clone()),
            tenant,
            connections: budgets.connections.clone(),
            router: Router { allowed_addresses, proxy_use, environment: self.environment.clone() },
            origin_tls: origin_tls.into(),
            proxy_tls: proxy_tls.into(),
        };
        Client::builder(TokioExecutor::new())
            .timer(TokioTimer::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE_TIMEOUT)
            .pool_max_idle_per_host(MAX_IDLE_CONNECTIONS_PER_HOST)
            .http1_max_buf_size(MAX_HEADER_BYTES as usize)
            .http2_only(is_http2_only)
            .http2_max_header_list_size(MAX_HEADER_BYTES)
            // Bounds the memory that an unread response can occupy.
            .http2_initial_stream_window_size(256 << 10)
            .build(dialer.into())
    }
}

/// Loads the system's root certificates, or those in `SSL_CERT_FILE` and `SSL_CERT_DIR`.
async fn load_system_roots() -> Arc<RootCertStore> {
    let mut root_certificates = RootCertStore::empty();
    if let Ok(loaded) = tokio::task::spawn_blocking(rustls_native_certs::load_native_certs).await {
        root_certificates.add_parsable_certificates(loaded.certs);
    }
    if root_certificates.is_empty() {
        tracing::warn!("found no root certificates, so HTTPS requests will fail: set SSL_CERT_FILE");
    }
    root_certificates.into()
}
