//! A weighted semaphore whose capacity is shared fairly between tenants.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    fmt,
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::sync::oneshot;
use warren_host_a2a::Id;

use crate::{
    refusals::{BudgetExhausted, record_refusal},
    shares::Shares,
};

/// Above the number of sandboxes, so that each running turn can wait for a resource.
pub(crate) const MAX_WAITERS_PER_TENANT: usize = 20_000;

/// Every live budget, for metrics.
static BUDGETS: Mutex<Vec<Weak<SharedState>>> = Mutex::new(Vec::new());

#[derive(Clone)]
pub struct Budget(Arc<SharedState>);

struct SharedState {
    resource: &'static str,
    state: Mutex<State>,
}

struct State {
    shares: Shares,
    /// No queue is empty, and each is ordered by `Waiter::id`.
    queues: HashMap<Id, VecDeque<Waiter>>,
    next_waiter_id: u64,
}

struct Waiter {
    id: u64,
    amount: u64,
    sender: oneshot::Sender<Permit>,
}

impl Budget {
    /// `resource` is a metric label in snake case, such as `request_body_bytes`.
    pub fn new(resource: &'static str, capacity: u64) -> Self {
        let state = State { shares: Shares::new(capacity), queues: HashMap::new(), next_waiter_id: 0 };
        let shared = Arc::new(SharedState { resource, state: Mutex::new(state) });
        let mut budgets = BUDGETS.lock();
        budgets.retain(|budget| budget.strong_count() > 0);
        budgets.push(Arc::downgrade(&shared));
        Self(shared)
    }

    /// Permits above a reduced `capacity` stay valid.
    pub fn set_capacity(&self, capacity: u64) {
        self.update_state(|state| state.shares.capacity = capacity);
    }

    /// Pass false while only one tenant can use the resource: that tenant may then hold all of it.
    pub fn set_shared(&self, is_shared: bool) {
        self.update_state(|state| state.shares.is_shared = is_shared);
    }

    pub fn get_held(&self, tenant: &str) -> u64 {
        self.0.state.lock().shares.get_held(tenant)
    }

    /// None is not recorded as a refusal. For callers that have a fallback, such as evicting an idle session.
    pub fn acquire_if_available(&self, tenant: &Id, amount: u64) -> Option<Permit> {
        let is_added = self.0.state.lock().try_add(tenant, amount);
        is_added.then(|| self.create_permit(tenant, amount))
    }

    pub fn try_acquire(&self, tenant: &Id, amount: u64) -> Result<Permit, BudgetExhausted> {
        self.acquire_if_available(tenant, amount).ok_or_else(|| record_refusal(self.0.resource, tenant))
    }

    /// Waits in FIFO order within `tenant`. Between tenants, the one that holds least goes first. Cancel-safe.
    pub async fn acquire(&self, tenant: &Id, amount: u64, timeout: Duration) -> Result<Permit, BudgetExhausted> {
        let enqueued = {
            let mut state = self.0.state.lock();
            if state.try_add(tenant, amount) {
                return Ok(self.create_permit(tenant, amount));
            }
            state.enqueue_waiter(tenant, amount)
        };
        let Some((waiter_id, receiver)) = enqueued else { return Err(record_refusal(self.0.resource, tenant)) };
        let _guard = WaiterGuard { budget: self, tenant, waiter_id };
        match tokio::time::timeout(timeout, receiver).await {
            Ok(Ok(permit)) => Ok(permit),
            _ => Err(record_refusal(self.0.resource, tenant)),
        }
    }

    fn create_permit(&self, tenant: &Id, amount: u64) -> Permit {
        Permit { budget: self.clone(), tenant: tenant.clone(), amount }
    }

    /// Applies `update`, and grants to the waiters that then fit.
    fn update_state(&self, update: impl FnOnce(&mut State)) {
        let mut state = self.0.state.lock();
        update(&mut state);
        let granted: Vec<_> = std::iter::from_fn(|| state.grant_next_waiter()).collect();
        // Send with the mutex released: a permit whose receiver is gone is dropped here, which locks it again.
        drop(state);
        for (tenant, waiter) in granted {
            drop(waiter.sender.send(self.create_permit(&tenant, waiter.amount)));
        }
    }
}

impl State {
    fn try_add(&mut self, tenant: &Id, amount: u64) -> bool {
        let can_add = (amount == 0 || !self.queues.contains_key(tenant)) && self.shares.can_add(tenant, amount);
        if can_add {
            self.shares.add(tenant, amount);
        }
        can_add
    }

    fn enqueue_waiter(&mut self, tenant: &Id, amount: u64) -> Option<(u64, oneshot::Receiver<Permit>)> {
        let waiter_count = self.queues.get(tenant).map_or(0, VecDeque::len);
        if waiter_count >= MAX_WAITERS_PER_TENANT || !self.shares.is_satisfiable(amount) {
            return None;
        }
        let (sender, receiver) = oneshot::channel();
        self.next_waiter_id += 1;
        self.queues.entry(tenant.clone()).or_default().push_back(Waiter { id: self.next_waiter_id, amount, sender });
        Some((self.next_waiter_id, receiver))
    }

    fn grant_next_waiter(&mut self) -> Option<(Id, Waiter)> {
        let heads = self.queues.iter().filter_map(|(tenant, queue)| Some((tenant, queue.front()?)));
        let (tenant, head) = heads
            .filter(|(tenant, head)| self.shares.can_add(tenant, head.amount))
            .min_by_key(|(tenant, head)| (self.shares.get_held(tenant), head.id))?;
        let tenant = tenant.clone();
        let waiter = self.remove_waiter(&tenant, head.id)?;
        self.shares.add(&tenant, waiter.amount);
        Some((tenant, waiter))
    }

    fn remove_waiter(&mut self, tenant: &str, waiter_id: u64) -> Option<Waiter> {
        let queue = self.queues.get_mut(tenant)?;
        let index = queue.binary_search_by_key(&waiter_id, |waiter| waiter.id).ok()?;
        let waiter = queue.remove(index);
        if queue.is_empty() {
            self.queues.remove(tenant);
        }
        waiter
    }
}

/// Removes a canceled or timed-out waiter, so that those behind it can proceed.
struct WaiterGuard<'a> {
    budget: &'a Budget,
    tenant: &'a Id,
    waiter_id: u64,
}

impl Drop for WaiterGuard<'_> {
    fn drop(&mut self) {
        self.budget.update_state(|state| drop(state.remove_waiter(self.tenant, self.waiter_id)));
    }
}

/// A tenant's hold on part of a [`Budget`], released on drop.
#[must_use]
pub struct Permit {
    budget: Budget,
    tenant: Id,
    amount: u64,
}

impl Permit {
    pub fn amount(&self) -> u64 {
        self.amount
    }

    pub fn tenant(&self) -> &Id {
        &self.tenant
    }

    /// Never waits: two holders that each waited to grow could deadlock.
    pub fn try_grow(&mut self, additional: u64) -> Result<(), BudgetExhausted> {
        let mut state = self.budget.0.state.lock();
        if !state.shares.can_add(&self.tenant, additional) {
            drop(state);
            return Err(record_refusal(self.budget.0.resource, &self.tenant));
        }
        state.shares.add(&self.tenant, additional);
        self.amount += additional;
        Ok(())
    }

    /// Releases all but `amount`.
    pub fn shrink_to(&mut self, amount: u64) {
        let released = self.amount.saturating_sub(amount);
        if released > 0 {
            self.amount -= released;
            self.budget.update_state(|state| state.shares.subtract(&self.tenant, released));
        }
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}

impl fmt::Debug for Permit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Permit({} {} for {})", self.amount, self.budget.0.resource, self.tenant)
    }
}

#[derive(Default)]
pub struct BudgetUsage {
    pub capacity: u64,
    pub used: u64,
}

/// The totals of all live budgets, by resource.
pub fn get_budget_usage() -> BTreeMap<&'static str, BudgetUsage> {
    let mut totals = BTreeMap::<_, BudgetUsage>::new();
    for budget in BUDGETS.lock().iter().filter_map(Weak::upgrade) {
        let state = budget.state.lock();
        let total = totals.entry(budget.resource).or_default();
        total.capacity = total.capacity.saturating_add(state.shares.capacity);
        total.used += state.shares.used();
    }
    totals
}
