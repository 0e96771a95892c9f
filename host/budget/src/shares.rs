//! The fair-share policy, with no locks or I/O.
//!
//! Permits cannot be revoked, so this is a dynamic threshold (Choudhury and Hahne, 1998): a tenant's limit is
//! proportional to the free capacity. Tenants that compete converge on equal shares as their permits are released.

use std::collections::HashMap;

use warren_host_a2a::Id;

/// One tenant can hold 80% of the capacity, a second 80% of the rest, and so on.
const MAX_HELD_TO_FREE_RATIO: u64 = 4;

pub(crate) struct Shares {
    pub capacity: u64,
    /// False if only one tenant can use the resource, so that nothing is kept free for others.
    pub is_shared: bool,
    used: u64,
    held: HashMap<Id, u64>,
}

impl Shares {
    pub fn new(capacity: u64) -> Self {
        Self { capacity, is_shared: true, used: 0, held: HashMap::new() }
    }

    pub fn used(&self) -> u64 {
        self.used
    }

    pub fn get_held(&self, tenant: &str) -> u64 {
        self.held.get(tenant).copied().unwrap_or(0)
    }

    /// Whether `amount` would be granted if the whole capacity were free.
    pub fn is_satisfiable(&self, amount: u64) -> bool {
        self.is_within_share(0, amount, self.capacity)
    }

    pub fn can_add(&self, tenant: &str, amount: u64) -> bool {
        self.is_within_share(self.get_held(tenant), amount, self.capacity.saturating_sub(self.used))
    }

    fn is_within_share(&self, held: u64, amount: u64, free: u64) -> bool {
        let Some(remaining) = free.checked_sub(amount) else { return false };
        // A tenant's first unit may be the last free one, or a capacity of 1 could never be used.
        let limit = remaining.saturating_mul(MAX_HELD_TO_FREE_RATIO).max(1);
        amount == 0 || !self.is_shared || held + amount <= limit
    }

    pub fn add(&mut self, tenant: &Id, amount: u64) {
        self.used += amount;
        match self.held.get_mut(tenant) {
            Some(held) => *held += amount,
            None => drop(self.held.insert(tenant.clone(), amount)),
        }
    }

    /// The tenant's entry stays at zero: tenants are few, and the next request then allocates nothing.
    pub fn subtract(&mut self, tenant: &str, amount: u64) {
        self.used -= amount;
        if let Some(held) = self.held.get_mut(tenant) {
            *held -= amount;
        }
    }
}
