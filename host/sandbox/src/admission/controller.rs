//! Grants permits, and keeps a FIFO queue for each tenant that it serves round-robin.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use parking_lot::Mutex;
use tokio::sync::oneshot;
use warren_host_a2a::{self as a2a, Id};
use warren_host_budget::Budget;
use warren_host_config::{Config, Size};

use super::{
    capacity::{HostCapacity, ResourceRequest, TenantAllocation},
    queue::{RequestQueue, create_exhausted_error},
};
use crate::{agent_config::ResolvedAgentConfig, memory_plan::MemoryPlan};

/// About one second of small tasks. A longer queue would only hide overload from the client.
const DEFAULT_MAX_QUEUED_TURNS: usize = 1000;

/// The queue limit for `Priority::Accepted`, as a multiple of the slot count.
const MAX_ACCEPTED_TURNS_PER_SLOT: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Priority {
    New,
    /// A turn of a task that was already accepted. It may queue beyond `quota.queued`.
    Accepted,
    /// Granted immediately or rejected: the parent holds a sandbox while it waits, so queueing could deadlock. It does
    /// not count toward `quota.running`, and may use the reserved slots.
    Delegated,
}

pub struct Admission {
    slot_count: usize,
    max_memory: u64,
    /// A queued turn keeps its message in memory.
    queued_bytes: Budget,
    state: Mutex<State>,
}

struct State {
    capacity: HostCapacity,
    tenants: HashMap<Id, TenantState>,
    /// The tenants with queued requests, in round-robin order.
    waiting_tenants: VecDeque<Id>,
}

#[derive(Default)]
struct TenantState {
    allocation: TenantAllocation,
    queue: RequestQueue<Permit>,
}

/// One tenant's current load, as the admin API reports it.
#[derive(Clone, Debug, serde::Serialize)]
pub struct TenantLoad {
    pub tenant: Id,
    pub running: usize,
    pub queued: usize,
    pub memory: u64,
}

/// The slots and memory of one sandbox, released on drop.
pub struct Permit {
    admission: Arc<Admission>,
    tenant: Id,
    request: ResourceRequest,
    kind: PermitKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum PermitKind {
    /// Counts toward `quota.running`.
    Running,
    Delegated,
    /// Holds slots only.
    Describe,
}

/// Memory that sandboxes cannot use until this is dropped.
pub struct MemoryLoan {
    admission: Arc<Admission>,
    bytes: u64,
}

/// A queued request. Dropping it grants the requests that it was blocking.
pub struct QueuedTicket {
    admission: Arc<Admission>,
    receiver: oneshot::Receiver<Permit>,
}

pub enum Ticket {
    Granted(Permit),
    Queued(QueuedTicket),
}

impl Ticket {
    /// Returns `None` if `deadline` passes first.
    pub async fn wait_for_permit(self, deadline: tokio::time::Instant) -> Option<Permit> {
        match self {
            Self::Granted(permit) => Some(permit),
            Self::Queued(mut ticket) => tokio::time::timeout_at(deadline, &mut ticket.receiver).await.ok()?.ok(),
        }
    }
}

#[cfg(test)]
impl QueuedTicket {
    pub(super) fn try_recv(&mut self) -> Result<Permit, oneshot::error::TryRecvError> {
        self.receiver.try_recv()
    }
}

impl Drop for QueuedTicket {
    fn drop(&mut self) {
        if !self.receiver.is_terminated() {
            self.receiver.close();
            self.admission.update_and_grant(|_| {});
        }
    }
}

impl Admission {
    pub fn new(slot_count: usize) -> Arc<Self> {
        Self::with_memory_plan(slot_count, MemoryPlan::detect())
    }

    pub(super) fn with_memory_plan(slot_count: usize, plan: MemoryPlan) -> Arc<Self> {
        let max_memory = plan.get_max_sandbox_bytes();
        let capacity = HostCapacity {
            slot_count,
            memory_limit: u64::MAX,
            available_memory: max_memory,
            used_slots: 0,
            used_memory: 0,
        };
        let state = State { capacity, tenants: HashMap::new(), waiting_tenants: VecDeque::new() };
        let queued_bytes = Budget::new("queued_message_bytes", plan.get_queue_bytes());
        Arc::new(Self { slot_count, max_memory, queued_bytes, state: Mutex::new(state) })
    }

    pub fn slot_count(&self) -> usize {
        self.slot_count
    }

    pub fn get_tenant_loads(&self) -> Vec<TenantLoad> {
        let to_load = |(tenant, tenant_state): (&Id, &TenantState)| TenantLoad {
            tenant: tenant.clone(),
            running: tenant_state.allocation.running_count,
            queued: tenant_state.queue.count_waiters(),
            memory: tenant_state.allocation.used_memory,
        };
        self.state.lock().tenants.iter().map(to_load).collect()
    }

    /// Grants or queues `request`. Fails with `ResourceExhausted` if it can do neither.
    pub fn request_permit(
        self: &Arc<Self>,
        agent_config: &ResolvedAgentConfig,
        request: ResourceRequest,
        priority: Priority,
    ) -> a2a::Result<Ticket> {
        let ResolvedAgentConfig { tenant, config, quota, .. } = agent_config;
        let State { capacity, tenants, waiting_tenants } = &mut *self.state.lock();
        capacity.memory_limit = get_memory_limit(config);
        let tenant_state = tenants.entry(tenant.clone()).or_default();
        tenant_state.allocation.quota = *quota;
        let is_delegated = priority == Priority::Delegated;
        let was_waiting = !tenant_state.queue.is_empty();
        if (is_delegated || !was_waiting) && capacity.can_admit(&tenant_state.allocation, request, is_delegated) {
            let kind = if is_delegated { PermitKind::Delegated } else { PermitKind::Running };
            let permit = self.grant_permit(capacity, &mut tenant_state.allocation, tenant, request, kind);
            return Ok(Ticket::Granted(permit));
        }
        if is_delegated {
            return Err(create_exhausted_error("no sandbox is free for a delegated task"));
        }
        if !capacity.can_admit_when_idle(self.max_memory, *quota, request) {
            return Err(create_exhausted_error(format_args!(
                "the agent needs a sandbox with {} of memory, which quota.running, quota.memory or server.memory \
                 does not allow",
                Size(request.memory_bytes)
            )));
        }
        let max_queued = match priority {
            Priority::New => quota.queued.unwrap_or(DEFAULT_MAX_QUEUED_TURNS),
            _ => MAX_ACCEPTED_TURNS_PER_SLOT * self.slot_count,
        };
        let TenantState { allocation, queue } = tenant_state;
        if !queue.has_room(max_queued, priority == Priority::New) {
            return Err(create_exhausted_error(format_args!(
                "the tenant has {} tasks running and its queue is full at {}",
                allocation.running_count,
                queue.count_waiters()
            )));
        }
        let receiver = queue.push_request(request, tenant, &self.queued_bytes)?;
        if !was_waiting && !waiting_tenants.contains(tenant) {
            waiting_tenants.push_back(tenant.clone());
        }
        Ok(Ticket::Queued(QueuedTicket { admission: self.clone(), receiver }))
    }

    /// Grants slots for `describe`, regardless of the tenant's quotas and queue: the new version may be the fix that
    /// unblocks its tasks. The caller accounts for the sandbox's memory.
    pub fn acquire_describe_permit(self: &Arc<Self>, tenant: &Id, slot_count: usize) -> Option<Permit> {
        let request = ResourceRequest { slot_count, memory_bytes: 0, input_bytes: 0 };
        let State { capacity, tenants, .. } = &mut *self.state.lock();
        let allocation = &mut tenants.entry(tenant.clone()).or_default().allocation;
        let has_slots = capacity.has_slots(allocation, request, true);
        has_slots.then(|| self.grant_permit(capacity, allocation, tenant, request, PermitKind::Describe))
    }

    /// The largest loan that [`Self::borrow_memory`] grants.
    pub fn get_max_loan_bytes(&self) -> u64 {
        self.max_memory / 2
    }

    /// Takes `bytes` from the memory that sandboxes are not using, if at least a third of that stays free.
    pub fn borrow_memory(self: &Arc<Self>, bytes: u64) -> Option<MemoryLoan> {
        let capacity = &mut self.state.lock().capacity;
        if bytes > capacity.available_memory.saturating_sub(capacity.used_memory) / 3 * 2 {
            return None;
        }
        capacity.available_memory -= bytes;
        Some(MemoryLoan { admission: self.clone(), bytes })
    }

    pub fn get_running_count(&self, tenant: &Id) -> usize {
        self.state.lock().tenants.get(tenant).map_or(0, |tenant_state| tenant_state.allocation.running_count)
    }

    /// Applies `config` to the queued requests, which would otherwise wait until a permit is released.
    pub fn reconfigure(self: &Arc<Self>, config: &Config) {
        self.update_and_grant(|state| {
            state.capacity.memory_limit = get_memory_limit(config);
            for (tenant, tenant_state) in &mut state.tenants {
                tenant_state.allocation.quota =
                    config.tenants.get(&**tenant).map(|tenant| tenant.quota).unwrap_or_default();
            }
        });
    }

    fn update_and_grant(self: &Arc<Self>, update: impl FnOnce(&mut State)) {
        let grants = {
            let state = &mut *self.state.lock();
            update(state);
            self.grant_queued_requests(state)
        };
        // Send with the mutex released: if the receiver is closed, the permit is dropped here, which locks it again.
        for (waiter, permit) in grants {
            let _ = waiter.send(permit);
        }
    }

    fn grant_permit(
        self: &Arc<Self>,
        capacity: &mut HostCapacity,
        allocation: &mut TenantAllocation,
        tenant: &Id,
        request: ResourceRequest,
        kind: PermitKind,
    ) -> Permit {
        capacity.used_slots += request.slot_count;
        capacity.used_memory += request.memory_bytes;
        allocation.running_count += usize::from(kind == PermitKind::Running);
        allocation.used_slots += request.slot_count;
        allocation.used_memory += request.memory_bytes;
        Permit { admission: self.clone(), tenant: tenant.clone(), request, kind }
    }

    /// Grants queued requests round-robin across tenants, until none fits.
    fn grant_queued_requests(self: &Arc<Self>, state: &mut State) -> Vec<(oneshot::Sender<Permit>, Permit)> {
        let State { capacity, tenants, waiting_tenants } = state;
        let mut grants = Vec::new();
        let mut skipped_count = 0;
        while skipped_count < waiting_tenants.len() {
            let Some(tenant) = waiting_tenants.pop_front() else { break };
            let Some(TenantState { allocation, queue }) = tenants.get_mut(&tenant) else { continue };
            let Some(request) = queue.find_first_request() else { continue };
            if capacity.can_admit(allocation, request, false)
                && let Some(waiter) = queue.pop_waiter()
            {
                skipped_count = 0;
                grants.push((waiter, self.grant_permit(capacity, allocation, &tenant, request, PermitKind::Running)));
            } else {
                skipped_count += 1;
            }
            waiting_tenants.push_back(tenant);
        }
        grants
    }
}

impl Permit {
    /// Increases the permit's memory to `total_bytes`. Returns false if that exceeds the tenant's or the host's limit.
    pub(crate) fn try_grow_memory(&mut self, total_bytes: u64) -> bool {
        let additional_bytes = total_bytes.saturating_sub(self.request.memory_bytes);
        if additional_bytes == 0 || self.kind == PermitKind::Describe {
            return true;
        }
        let State { capacity, tenants, .. } = &mut *self.admission.state.lock();
        let Some(TenantState { allocation, .. }) = tenants.get_mut(&self.tenant) else { return false };
        if !capacity.has_memory(allocation, additional_bytes) {
            return false;
        }
        allocation.used_memory += additional_bytes;
        capacity.used_memory += additional_bytes;
        self.request.memory_bytes = total_bytes;
        true
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.admission.update_and_grant(|state| {
            state.capacity.used_slots -= self.request.slot_count;
            state.capacity.used_memory -= self.request.memory_bytes;
            if let Some(TenantState { allocation, .. }) = state.tenants.get_mut(&self.tenant) {
                allocation.running_count -= usize::from(self.kind == PermitKind::Running);
                allocation.used_slots -= self.request.slot_count;
                allocation.used_memory -= self.request.memory_bytes;
            }
        });
    }
}

impl Drop for MemoryLoan {
    fn drop(&mut self) {
        self.admission.update_and_grant(|state| state.capacity.available_memory += self.bytes);
    }
}

fn get_memory_limit(config: &Config) -> u64 {
    config.server.memory.map_or(u64::MAX, |size| size.0)
}
