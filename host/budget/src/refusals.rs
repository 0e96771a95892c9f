//! Every refusal is a retryable error, a counter and a rate-limited log line.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use warren_host_a2a::{self as a2a, ErrorKind, Id};

const LOG_INTERVAL: Duration = Duration::from_secs(10);
const RETRY_DELAY: Duration = Duration::from_secs(1);

/// By resource and tenant. Both are named by the operator or the host, which bounds the map.
static COUNTERS: Mutex<BTreeMap<(&'static str, Id), Counter>> = Mutex::new(BTreeMap::new());

#[derive(Default)]
struct Counter {
    count: u64,
    logged_at: Option<Instant>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the tenant's fair share of the host's {} is in use; retry later", resource.replace('_', " "))]
pub struct BudgetExhausted {
    pub resource: &'static str,
}

impl From<BudgetExhausted> for a2a::Error {
    fn from(error: BudgetExhausted) -> Self {
        ErrorKind::ResourceExhausted.with_message(error).with_retry_after(RETRY_DELAY)
    }
}

pub struct RefusalCount {
    pub resource: &'static str,
    pub tenant: Id,
    pub count: u64,
}

/// [`Budget`](crate::Budget) calls this itself. A limit that is enforced elsewhere calls it to be reported alike.
pub fn record_refusal(resource: &'static str, tenant: &Id) -> BudgetExhausted {
    let mut counters = COUNTERS.lock();
    let counter = counters.entry((resource, tenant.clone())).or_default();
    counter.count += 1;
    if counter.logged_at.is_none_or(|logged_at| logged_at.elapsed() >= LOG_INTERVAL) {
        counter.logged_at = Some(Instant::now());
        let refusal_count = counter.count;
        drop(counters);
        tracing::warn!(%tenant, resource, refusal_count, "refused: the tenant's fair share is in use");
    }
    BudgetExhausted { resource }
}

/// Counts since the process started.
pub fn get_refusal_counts() -> Vec<RefusalCount> {
    let counters = COUNTERS.lock();
    let counts = counters.iter().map(|((resource, tenant), counter)| (*resource, tenant.clone(), counter.count));
    counts.map(|(resource, tenant, count)| RefusalCount { resource, tenant, count }).collect()
}
