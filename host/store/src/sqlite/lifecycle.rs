//! Health check and shutdown.

use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::broadcast;

use crate::{
    error::Result,
    rules::retention::is_active_sql,
    sqlite::handle::SqliteStore,
    task::TaskRecord,
    traits::{Notification, Store},
};

#[async_trait]
impl Store for SqliteStore {
    fn subscribe(&self) -> broadcast::Receiver<Notification> {
        self.notifications.subscribe()
    }

    fn with_reserved_capacity(&self) -> Arc<dyn Store> {
        let mut store = self.clone();
        store.reader_limiter = self.reader_limiter.to_admin_limiter();
        Arc::new(store)
    }

    fn set_multi_tenant(&self, is_multi_tenant: bool) {
        self.reader_limiter.set_shared(is_multi_tenant);
    }

    async fn ping(&self) -> Result<()> {
        self.writer.check_health().await
    }

    async fn close(&self) {
        let sql = concat!(
            "UPDATE tasks SET holder = ? WHERE group_id IN (SELECT id FROM groups WHERE ",
            is_active_sql!(),
            ") AND holder = ?"
        );
        let host_ids = [TaskRecord::HANDOVER_HOST_ID, self.host_id];
        let flush_result = self.writer.flush_queue().await;
        let handover_result = self.writer.write(None, 0, move |transaction| transaction.execute(sql, host_ids)).await;
        if let Err(error) = flush_result.and(handover_result) {
            tracing::warn!("{error}");
        }
    }
}
