//! Meters resource usage by tenant and agent.

use std::{collections::HashMap, ops::AddAssign, sync::Arc, time::Duration};

use async_trait::async_trait;
use parking_lot::Mutex;
use warren_host_a2a::{self as a2a, Id, Timestamp};

use crate::storage::StorageAccount;

/// The stored token usage of all hosts, which `quota.tokens` is checked against.
#[async_trait]
pub trait TokenUsageSource: Send + Sync {
    /// Returns the tokens that `tenant` used in the quota period that begins at `start` and lasts for `period`.
    async fn count_tokens(&self, tenant: &Id, start: Timestamp, period: Duration) -> a2a::Result<u64>;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub tasks: u64,
    pub turns: u64,
    pub failures: u64,
    pub cpu_micros: u64,
    pub bytes_in: u64,
    pub bytes_out: u64,
    pub tokens: u64,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.tasks += other.tasks;
        self.turns += other.turns;
        self.failures += other.failures;
        self.cpu_micros += other.cpu_micros;
        self.bytes_in += other.bytes_in;
        self.bytes_out += other.bytes_out;
        // A model server reports this count, so it can have any value.
        self.tokens = self.tokens.saturating_add(other.tokens);
    }
}

#[derive(Default)]
pub struct UsageMeter {
    accounts: Mutex<HashMap<Id, Arc<TenantAccount>>>,
}

/// The usage of one tenant.
pub(crate) struct TenantAccount {
    counters: Mutex<HashMap<Id, Arc<UsageCounter>>>,
    pub storage: Arc<StorageAccount>,
}

/// The usage of one agent.
#[derive(Default)]
pub(crate) struct UsageCounter(Mutex<CounterState>);

#[derive(Default)]
struct CounterState {
    since_start: Usage,
    unsaved: Usage,
}

impl UsageCounter {
    pub fn add_usage(&self, usage: Usage) {
        let mut state = self.0.lock();
        state.since_start += usage;
        state.unsaved += usage;
    }
}

impl TenantAccount {
    pub(crate) fn get_counter(&self, agent: &Id) -> Arc<UsageCounter> {
        self.counters.lock().entry(agent.clone()).or_default().clone()
    }
}

impl UsageMeter {
    pub(crate) fn get_account(&self, tenant: &Id) -> Arc<TenantAccount> {
        let create_account =
            || Arc::new(TenantAccount { counters: Mutex::default(), storage: StorageAccount::new(tenant.clone()) });
        self.accounts.lock().entry(tenant.clone()).or_insert_with(create_account).clone()
    }

    pub fn get_storage_account(&self, tenant: &Id) -> Arc<StorageAccount> {
        self.get_account(tenant).storage.clone()
    }

    fn list_counters(&self) -> Vec<(Id, Id, Arc<UsageCounter>)> {
        let mut counters = Vec::new();
        for (tenant, account) in self.accounts.lock().iter() {
            counters.extend(
                account.counters.lock().iter().map(|(agent, counter)| (tenant.clone(), agent.clone(), counter.clone())),
            );
        }
        counters
    }

    /// Returns the usage since this process started, as `(tenant, agent, usage)`.
    pub fn get_totals(&self) -> Vec<(Id, Id, Usage)> {
        self.list_counters()
            .into_iter()
            .map(|(tenant, agent, counter)| (tenant, agent, counter.0.lock().since_start))
            .collect()
    }

    /// Removes and returns the nonzero usage since the previous call, as `(tenant, agent, usage)`.
    pub fn take_unsaved(&self) -> Vec<(Id, Id, Usage)> {
        self.list_counters()
            .into_iter()
            .map(|(tenant, agent, counter)| (tenant, agent, std::mem::take(&mut counter.0.lock().unsaved)))
            .filter(|(_, _, usage)| *usage != Usage::default())
            .collect()
    }

    /// Adds back a result of `take_unsaved` that could not be stored.
    pub fn restore_unsaved(&self, rows: Vec<(Id, Id, Usage)>) {
        for (tenant, agent, usage) in rows {
            self.get_account(&tenant).get_counter(&agent).0.lock().unsaved += usage;
        }
    }

    /// Call this just before reading the sizes for [`Self::set_stored_bytes`], which then keeps later writes.
    pub fn begin_storage_sync(&self) {
        self.accounts.lock().values().for_each(|account| account.storage.begin_sync());
    }

    /// Replaces the estimate of `tenant`'s storage with the size that the store reports.
    pub fn set_stored_bytes(&self, tenant: &Id, bytes: u64) {
        self.get_account(tenant).storage.set_stored_bytes(bytes);
    }

    /// While the disk is nearly full, `limit` is the stored size at which `tenant` is refused as if at its quota.
    pub fn set_disk_limit(&self, tenant: &Id, limit: Option<u64>) {
        self.get_account(tenant).storage.set_disk_limit(limit);
    }
}
