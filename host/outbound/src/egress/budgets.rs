//! The bounded resources of the egress client, each shared fairly between tenants.

use rustix::process::{Resource, getrlimit};
use warren_host_budget::{Budget, BudgetExhausted};

use super::policy::EgressPolicy;
use crate::error::{Code, Error};

const MAX_REQUESTS_PER_CLASS: u64 = 4096;
/// Connections outnumber requests while some are idle.
const MAX_CONNECTIONS_PER_CLASS: u64 = 2 * MAX_REQUESTS_PER_CLASS;
/// A lookup cannot be canceled, and occupies one of Tokio's 512 blocking threads until it returns.
const MAX_DNS_LOOKUPS_PER_CLASS: u64 = 48;

/// Who supplied a request's URL. Each class has its own budgets, so that guests cannot starve webhooks or model calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum RequestClass {
    Guest,
    Client,
    Operator,
}

impl From<EgressPolicy<'_>> for RequestClass {
    fn from(policy: EgressPolicy<'_>) -> Self {
        match policy {
            EgressPolicy::AllowList(_) => Self::Guest,
            EgressPolicy::PublicHttpsOr(_) => Self::Client,
            EgressPolicy::Unrestricted => Self::Operator,
        }
    }
}

#[derive(Clone)]
pub(super) struct ClassBudgets {
    pub requests: Budget,
    pub connections: Budget,
    pub dns_lookups: Budget,
}

/// Indexed by [`RequestClass`].
pub(super) struct EgressBudgets([ClassBudgets; 3]);

impl EgressBudgets {
    /// The listener takes up to three quarters of the open-file limit, so the classes divide 7/32 of it.
    pub fn new() -> Self {
        // The listener raises the soft limit to the hard limit.
        let max_open_files = getrlimit(Resource::Nofile).maximum.unwrap_or(u64::MAX);
        Self([16, 32, 8].map(|divisor| {
            let socket_count = (max_open_files / divisor).max(1);
            ClassBudgets {
                requests: Budget::new("outbound_requests", socket_count.min(MAX_REQUESTS_PER_CLASS)),
                connections: Budget::new("outbound_connections", socket_count.min(MAX_CONNECTIONS_PER_CLASS)),
                dns_lookups: Budget::new("dns_lookups", MAX_DNS_LOOKUPS_PER_CLASS),
            }
        }))
    }

    pub fn get(&self, class: RequestClass) -> &ClassBudgets {
        &self.0[class as usize]
    }

    pub fn set_shared(&self, is_shared: bool) {
        for ClassBudgets { requests, connections, dns_lookups } in &self.0 {
            for budget in [requests, connections, dns_lookups] {
                budget.set_shared(is_shared);
            }
        }
    }
}

impl From<BudgetExhausted> for Error {
    fn from(error: BudgetExhausted) -> Self {
        Code::Unavailable.with_message(error)
    }
}
