//! Startup, health check and shutdown.

use std::sync::Arc;

use anyhow::Context as _;
use async_trait::async_trait;
use tokio::sync::broadcast;

use crate::{
    error::Result,
    postgres::{
        config::ConnectionConfig,
        handle::PostgresStore,
        pool::{QUERY_TIMEOUT, QueryError},
    },
    task::TaskRecord,
    traits::{Notification, Store},
};

/// Opens the store at a `postgres://` URL, and creates or upgrades its schema.
pub async fn connect(url: &str) -> anyhow::Result<Arc<dyn Store>> {
    let config = ConnectionConfig::parse(url).context("`store` is not a valid PostgreSQL URL")?;
    let store = PostgresStore::open(&config).await;
    Ok(Arc::new(store.with_context(|| format!("cannot use the database at {}", config.describe_hosts()))?))
}

#[async_trait]
impl Store for PostgresStore {
    fn subscribe(&self) -> broadcast::Receiver<Notification> {
        self.notifications.subscribe()
    }

    fn with_reserved_capacity(&self) -> Arc<dyn Store> {
        let mut store = self.clone();
        store.limiter = self.limiter.to_admin_limiter();
        Arc::new(store)
    }

    fn set_multi_tenant(&self, is_multi_tenant: bool) {
        self.limiter.set_shared(is_multi_tenant);
    }

    async fn ping(&self) -> Result<()> {
        self.supervisor.check_tasks()?;
        let _guard =
            tokio::time::timeout(QUERY_TIMEOUT, self.ping_lock.lock()).await.map_err(|_| QueryError::Timeout)?;
        self.lease_pool.execute("SELECT", &[]).await
    }

    async fn close(&self) {
        self.writer.close().await;
        let sql = "WITH lease AS (DELETE FROM hosts WHERE id = $1)
                   UPDATE tasks SET holder = $2, revision = revision + 1
                   WHERE id IN (SELECT id FROM tasks WHERE holder = $1 ORDER BY id FOR UPDATE)";
        if let Err(error) = self.lease_pool.execute(sql, &[&self.host_id, &TaskRecord::HANDOVER_HOST_ID]).await {
            tracing::warn!("{error}; other hosts will take over when the lease expires");
        }
    }
}
