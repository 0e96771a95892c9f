//! Decides whether a request fits within the host's capacity and a tenant's quota.

use warren_host_config::Quota;

/// A tenant may hold at most this many times the capacity that remains free, so that it cannot starve other tenants.
const MAX_HELD_TO_FREE_RATIO: u64 = 32;

/// The slot count divided by this is reserved for delegated turns.
const DELEGATION_RESERVE_DIVISOR: usize = 20;

#[derive(Clone, Copy, Debug)]
pub struct ResourceRequest {
    pub slot_count: usize,
    /// The sandbox's initial memory.
    pub memory_bytes: u64,
    /// The size of the message, which stays in memory while the turn is queued.
    pub input_bytes: u64,
}

#[derive(Clone, Copy)]
pub struct HostCapacity {
    pub slot_count: usize,
    /// `server.memory`, or `u64::MAX` if that is not set.
    pub memory_limit: u64,
    /// What the container's limit leaves for sandboxes, less the loans to compilers.
    pub available_memory: u64,
    pub used_slots: usize,
    pub used_memory: u64,
}

#[derive(Default)]
pub struct TenantAllocation {
    pub quota: Quota,
    /// Excludes delegated turns.
    pub running_count: usize,
    pub used_slots: usize,
    pub used_memory: u64,
}

impl HostCapacity {
    pub fn can_admit(&self, tenant: &TenantAllocation, request: ResourceRequest, is_delegated: bool) -> bool {
        let is_under_quota = is_delegated || tenant.quota.running.is_none_or(|limit| tenant.running_count < limit);
        is_under_quota && self.has_slots(tenant, request, is_delegated) && self.has_memory(tenant, request.memory_bytes)
    }

    pub fn has_slots(&self, tenant: &TenantAllocation, request: ResourceRequest, can_use_reserve: bool) -> bool {
        let reserved_slots = if can_use_reserve { 0 } else { self.slot_count / DELEGATION_RESERVE_DIVISOR };
        has_headroom(
            (self.slot_count - reserved_slots) as u64,
            self.used_slots as u64,
            tenant.used_slots as u64,
            request.slot_count as u64,
        )
    }

    /// Whether `request` would be admitted under `quota` if no sandbox or compiler were running.
    pub fn can_admit_when_idle(&self, available_memory: u64, quota: Quota, request: ResourceRequest) -> bool {
        let idle_host = Self { available_memory, used_slots: 0, used_memory: 0, ..*self };
        idle_host.can_admit(&TenantAllocation { quota, ..TenantAllocation::default() }, request, false)
    }

    pub fn has_memory(&self, tenant: &TenantAllocation, additional_bytes: u64) -> bool {
        let limit = self.memory_limit.min(self.available_memory);
        has_headroom(limit, self.used_memory, tenant.used_memory, additional_bytes)
            && tenant.quota.memory.is_none_or(|quota| tenant.used_memory + additional_bytes <= quota.0)
    }
}

/// Whether a tenant that has `held` of the `used` capacity may take `additional`.
fn has_headroom(capacity: u64, used: u64, held: u64, additional: u64) -> bool {
    capacity.checked_sub(used + additional).is_some_and(|free| held / MAX_HELD_TO_FREE_RATIO <= free)
}
