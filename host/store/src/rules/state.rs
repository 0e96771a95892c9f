//! Decides the precondition and the storage charge of a write to an agent's key-value state.

use crate::records::StateKey;

/// The approximate cost of a row beyond its key and value, so that many tiny entries count toward the storage quota.
const ROW_OVERHEAD_BYTES: usize = 100;

/// Returns the bytes charged to the tenant for an entry whose key and value total `payload_bytes`.
pub fn compute_entry_charge(payload_bytes: usize) -> i64 {
    (payload_bytes + ROW_OVERHEAD_BYTES) as i64
}

/// Returns the bytes charged to the tenant while `key` holds `value`. An absent key is free.
pub fn compute_value_charge(key: &StateKey, value: Option<&[u8]>) -> i64 {
    value.map_or(0, |value| compute_entry_charge(key.key.len() + value.len()))
}

/// A conditional write. The backend checks `precondition` and writes under one lock on the key.
#[derive(Debug)]
pub struct StateWrite {
    pub precondition: Precondition,
    /// `None` deletes the key.
    pub value: Option<Vec<u8>>,
    /// Replaces the charge of the previous value in the tenant's total.
    pub charged_bytes: i64,
}

#[derive(Debug)]
pub enum Precondition {
    Unconditional,
    /// Compare-and-swap. `None` matches only an absent key, which differs from an empty value.
    Equals(Option<Vec<u8>>),
}

impl Precondition {
    pub fn is_satisfied_by(&self, current_value: Option<&[u8]>) -> bool {
        match self {
            Self::Unconditional => true,
            Self::Equals(expected) => expected.as_deref() == current_value,
        }
    }
}

pub fn decide_state_write(key: &StateKey, value: Option<Vec<u8>>, expected: Option<Option<Vec<u8>>>) -> StateWrite {
    StateWrite {
        precondition: expected.map_or(Precondition::Unconditional, Precondition::Equals),
        charged_bytes: compute_value_charge(key, value.as_deref()),
        value,
    }
}
