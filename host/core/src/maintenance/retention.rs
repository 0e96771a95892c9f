//! Deletes the data that is older than its tenant's `retention`.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use warren_host_a2a::{Id, Timestamp};
use warren_host_store::{self as store, Store};

use crate::registry::catalog::Catalog;

/// Small enough that the commit which deletes one batch does not delay task commits.
const PURGE_BATCH_SIZE: u32 = 500;

/// After this long a tenant's backlog waits for the next round, so that it cannot delay other tenants' purges.
const MAX_PURGE_TIME: Duration = Duration::from_secs(2);

const MAX_INTERVAL: Duration = Duration::from_secs(60);

pub(super) struct RetentionSchedule {
    store: Arc<dyn Store>,
    /// The time of each tenant's last finished or failed purge.
    purged_at: HashMap<Id, Instant>,
    compacted_at: Option<Instant>,
    /// Includes tenants that have left the catalog, to which the server's `retention` applies.
    stored_tenants: Vec<Id>,
}

impl RetentionSchedule {
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self { store, purged_at: HashMap::new(), compacted_at: None, stored_tenants: Vec::new() }
    }

    /// Purges each tenant about ten times per retention period, and at least once a minute.
    pub async fn run_due_purges(&mut self, catalog: &Catalog) {
        if self.compacted_at.is_none_or(|compacted_at| compacted_at.elapsed() >= MAX_INTERVAL) {
            if let Err(error) = self.compact_totals().await {
                tracing::warn!("cannot compact the store's totals: {error}");
            }
            self.compacted_at = Some(Instant::now());
        }
        let unlisted_tenants = self.stored_tenants.iter().filter(|tenant| !catalog.tenants.contains_key(*tenant));
        for tenant in catalog.tenants.keys().chain(unlisted_tenants) {
            let own_retention = catalog.config.tenants.get(&**tenant).and_then(|config| config.retention);
            let Some(retention) = own_retention.or(catalog.config.server.retention) else { continue };
            let interval = (retention.0 / 10).min(MAX_INTERVAL);
            if self.purged_at.get(tenant).is_some_and(|purged_at| purged_at.elapsed() < interval) {
                continue;
            }
            if !self.purge_tenant(tenant, Timestamp::now().saturating_sub(retention.0)).await {
                self.purged_at.insert(tenant.clone(), Instant::now());
            }
        }
    }

    async fn compact_totals(&mut self) -> store::Result<()> {
        self.stored_tenants = self.store.get_storage_bytes().await?.into_iter().map(|(tenant, _)| tenant).collect();
        self.store.compact_totals().await
    }

    /// Returns whether a backlog remains. A failure is logged, and skips only the kind of data that failed.
    async fn purge_tenant(&self, tenant: &Id, cutoff: Timestamp) -> bool {
        let store = &self.store;
        let results = [
            ("tasks", repeat_batches(|| store.purge_tasks(tenant, cutoff, PURGE_BATCH_SIZE)).await),
            ("state", repeat_batches(|| store.purge_state(tenant, cutoff, PURGE_BATCH_SIZE)).await),
            ("plugins", store.purge_plugins(tenant, cutoff).await.map(|()| false)),
        ];
        let mut has_backlog = false;
        for (data, result) in results {
            match result {
                Ok(is_unfinished) => has_backlog |= is_unfinished,
                Err(error) => tracing::warn!(%tenant, "cannot apply retention to {data}: {error}"),
            }
        }
        has_backlog
    }
}

/// Calls `purge_batch` until it returns 0, and returns whether [`MAX_PURGE_TIME`] elapsed first.
async fn repeat_batches<F: Future<Output = store::Result<u32>>>(purge_batch: impl Fn() -> F) -> store::Result<bool> {
    let started_at = Instant::now();
    while purge_batch().await? > 0 {
        if started_at.elapsed() >= MAX_PURGE_TIME {
            return Ok(true);
        }
    }
    Ok(false)
}
