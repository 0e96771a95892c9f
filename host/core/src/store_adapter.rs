//! Implements the sandbox's storage traits on the task store.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use warren_host_a2a::{self as a2a, Id, Timestamp};
use warren_host_sandbox::{StateKey, StateStore, TokenUsageSource};
use warren_host_store::{self as store, Store};

pub struct StoreAdapter {
    store: Arc<dyn Store>,
}

impl StoreAdapter {
    pub fn new(store: Arc<dyn Store>) -> Arc<Self> {
        Arc::new(Self { store })
    }
}

fn to_store_key(StateKey { tenant, agent, caller, context_id, key }: StateKey) -> store::StateKey {
    store::StateKey { tenant, agent, caller, context_id, key }
}

#[async_trait]
impl StateStore for StoreAdapter {
    async fn get_value(&self, key: StateKey) -> a2a::Result<Option<Vec<u8>>> {
        Ok(self.store.get_state(to_store_key(key)).await?)
    }

    async fn set_value(
        &self,
        key: StateKey,
        value: Option<Vec<u8>>,
        expected: Option<Option<Vec<u8>>>,
    ) -> a2a::Result<bool> {
        Ok(self.store.set_state(to_store_key(key), value, expected).await?)
    }

    async fn list_keys(&self, prefix: StateKey, after: Option<String>, limit: u32) -> a2a::Result<Vec<String>> {
        Ok(self.store.list_state_keys(to_store_key(prefix), after, limit).await?)
    }
}

#[async_trait]
impl TokenUsageSource for StoreAdapter {
    async fn count_tokens(&self, tenant: &Id, start: Timestamp, period: Duration) -> a2a::Result<u64> {
        let rows = self.store.get_usage(Some(tenant.clone()), start, period).await?;
        Ok(rows.iter().fold(0, |total, row| total.saturating_add(row.usage.tokens)))
    }
}
