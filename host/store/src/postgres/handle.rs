//! The store's handle: its connection pools, writer and notification listener.

use std::sync::Arc;

use anyhow::bail;
use tokio::sync::{Mutex, broadcast};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    error::StoreError,
    postgres::{
        config::ConnectionConfig,
        listener::start_listener,
        migrate::migrate_schema,
        pool::{BULK_TIMEOUT, Pool},
        pooler::check_dedicated_sessions,
        writer::Writer,
    },
    scheduling::connections::{ConnectionLimiter, Consumer, RESERVED_CONNECTION_COUNT},
    supervisor::Supervisor,
    traits::Notification,
};

/// Commits, the lease and the listener use four more connections, so eight hosts fit PostgreSQL's default
/// `max_connections`.
const POOL_SIZE: usize = 8;

/// A subscriber that lags by more gets `RecvError::Lagged`, and must then assume that anything has changed.
const NOTIFICATION_CAPACITY: usize = 4096;

#[derive(Clone)]
pub(super) struct PostgresStore {
    /// Random at each start.
    pub host_id: i64,
    pool: Arc<Pool>,
    pub limiter: ConnectionLimiter,
    /// Serves lease renewals and health checks, so that queueing on a busy host cannot delay them.
    pub lease_pool: Arc<Pool>,
    /// Serializes health checks, so that a lease renewal waits behind at most one.
    pub ping_lock: Arc<Mutex<()>>,
    pub writer: Arc<Writer>,
    pub supervisor: Supervisor,
    pub notifications: broadcast::Sender<Notification>,
    _listener: Arc<AbortOnDropHandle<()>>,
}

impl PostgresStore {
    pub async fn open(config: &ConnectionConfig) -> anyhow::Result<Self> {
        check_dedicated_sessions(config).await?;
        let pool = Pool::new(config, POOL_SIZE)?;
        if let Some(reason) = pool.run_with_connection(BULK_TIMEOUT, migrate_schema).await.map_err(StoreError::from)? {
            bail!(reason);
        }
        let host_id = rand::random();
        let supervisor = Supervisor::default();
        let notifications = broadcast::Sender::new(NOTIFICATION_CAPACITY);
        let listener = start_listener(config.clone(), host_id, notifications.clone(), supervisor.clone()).await;
        Ok(Self {
            host_id,
            pool: Arc::new(pool),
            limiter: ConnectionLimiter::new(POOL_SIZE - RESERVED_CONNECTION_COUNT),
            lease_pool: Arc::new(Pool::new(config, 1)?),
            ping_lock: Arc::default(),
            _listener: Arc::new(listener.map_err(StoreError::from)?),
            writer: Arc::new(Writer::start(config, host_id, &supervisor)?),
            supervisor,
            notifications,
        })
    }

    pub fn get_pool(&self, consumer: Consumer<'_>) -> Pool {
        self.pool.with_share(self.limiter.get_share(consumer))
    }
}
