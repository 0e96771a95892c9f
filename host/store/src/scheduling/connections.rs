//! Limits the pooled connections that each tenant uses at once.

use std::time::Duration;

use warren_host_a2a::Id;
use warren_host_budget::{Budget, Permit};

use crate::error::Result;

/// One for the host's own work and one for the admin API. The fair-share rule never gives both to one of them.
pub const RESERVED_CONNECTION_COUNT: usize = 2;

/// Longer than a query timeout, so that a database outage is not reported as an exhausted share.
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(15);

/// The party that an operation is charged to.
#[derive(Clone, Copy)]
pub enum Consumer<'a> {
    Tenant(&'a Id),
    /// Short operations of the host itself, which have reserved capacity.
    Host,
    /// Long operations of the host itself, which compete as one more tenant.
    Bulk,
}

impl<'a> From<Option<&'a Id>> for Consumer<'a> {
    fn from(tenant: Option<&'a Id>) -> Self {
        tenant.map_or(Self::Host, Self::Tenant)
    }
}

#[derive(Clone)]
pub struct ConnectionLimiter {
    tenant_budget: Budget,
    reserved_budget: Budget,
    /// Whether every operation is charged to the admin API.
    is_admin: bool,
}

/// One consumer's access to a budget of connections.
pub struct ConnectionShare {
    budget: Budget,
    name: Id,
}

impl ConnectionLimiter {
    pub fn new(tenant_connection_count: usize) -> Self {
        Self {
            tenant_budget: Budget::new("store_connections", tenant_connection_count as u64),
            reserved_budget: Budget::new("reserved_store_connections", RESERVED_CONNECTION_COUNT as u64),
            is_admin: false,
        }
    }

    pub fn to_admin_limiter(&self) -> Self {
        Self { is_admin: true, ..self.clone() }
    }

    pub fn set_shared(&self, is_shared: bool) {
        self.tenant_budget.set_shared(is_shared);
    }

    /// A tenant's name cannot start with `@`.
    pub fn get_share(&self, consumer: Consumer<'_>) -> ConnectionShare {
        let (budget, name) = match consumer {
            _ if self.is_admin => (&self.reserved_budget, "@admin".into()),
            Consumer::Tenant(tenant) => (&self.tenant_budget, tenant.clone()),
            Consumer::Host => (&self.reserved_budget, "@host".into()),
            Consumer::Bulk => (&self.tenant_budget, "@bulk".into()),
        };
        ConnectionShare { budget: budget.clone(), name }
    }
}

impl ConnectionShare {
    pub async fn acquire_permit(&self) -> Result<Permit> {
        Ok(self.budget.acquire(&self.name, 1, ACQUIRE_TIMEOUT).await?)
    }
}
