//! The effective configuration of one agent.

use std::sync::{Arc, atomic::AtomicU64};

use warren_host_a2a::{self as a2a, Id};
use warren_host_config::{AgentConfig, Config, Limits, Quota};

use crate::{
    mock::client::MockClient,
    storage::{StorageAccount, StorageReservation},
    usage::{Usage, UsageCounter, UsageMeter},
};

/// An agent's grants, limits and quota, resolved once and shared by all of its sandboxes.
pub struct ResolvedAgentConfig {
    pub tenant: Id,
    pub agent: Id,
    pub config: Arc<Config>,
    pub grants: Arc<AgentConfig>,
    pub limits: Limits,
    pub quota: Quota,
    storage: Arc<StorageAccount>,
    pub(crate) usage_counter: Arc<UsageCounter>,
    /// An exponential moving average of the duration of one poll of its sandboxes, in nanoseconds.
    pub(crate) mean_poll_nanos: AtomicU64,
    /// Set only by `warren test`: the mocks that replace the services and their grants.
    pub(crate) mocks: Option<Arc<MockClient>>,
}

impl ResolvedAgentConfig {
    pub fn new(meter: &UsageMeter, config: &Arc<Config>, tenant: &Id, agent: &Id) -> Self {
        let tenant_config = config.tenants.get(&**tenant).cloned().unwrap_or_default();
        let grants = tenant_config.agents.get(&**agent).cloned().unwrap_or_default();
        let account = meter.get_account(tenant);
        Self {
            tenant: tenant.clone(),
            agent: agent.clone(),
            config: config.clone(),
            limits: Limits::default()
                .with_overrides(&config.limits)
                .with_overrides(&tenant_config.limits)
                .with_overrides(&grants.limits),
            quota: tenant_config.quota,
            usage_counter: account.get_counter(agent),
            storage: account.storage.clone(),
            grants,
            mean_poll_nanos: AtomicU64::new(0),
            mocks: None,
        }
    }

    pub fn record_usage(&self, usage: Usage) {
        self.usage_counter.add_usage(usage);
    }

    /// Counts `bytes` toward the tenant's storage quota before they are written. Fails if the tenant has reached it.
    pub fn reserve_storage(&self, bytes: usize) -> a2a::Result<StorageReservation> {
        self.storage.reserve_bytes(&self.quota, bytes)
    }

    /// Fails if the tenant has reached `quota.storage`.
    pub fn check_storage_quota(&self) -> a2a::Result<()> {
        self.storage.check_quota(&self.quota)
    }

    /// Formats the hint for a `denied` error: where in `warren.toml` to add `line` to grant the access.
    pub fn format_grant_hint(&self, line: impl std::fmt::Display) -> String {
        format!("to grant it, add `{line}` under [tenants.{}.agents.{}] in warren.toml", self.tenant, self.agent)
    }
}
