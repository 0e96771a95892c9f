//! The storage interface of the `state` import.

use async_trait::async_trait;
use warren_host_a2a::{self as a2a, Id};

#[derive(Clone, Debug)]
pub struct StateKey {
    pub tenant: Id,
    pub agent: Id,
    /// `caller` and `context_id` are empty for state that all of the agent's tasks share.
    pub caller: Id,
    pub context_id: Id,
    pub key: String,
}

/// The sandbox checks sizes and the storage quota before each call. The guest sees the message of an error.
#[async_trait]
pub trait StateStore: Send + Sync {
    async fn get_value(&self, key: StateKey) -> a2a::Result<Option<Vec<u8>>>;

    /// Sets `key`, or deletes it if `value` is `None`. With `expected` this is a compare-and-swap. Returns whether the
    /// write was applied.
    async fn set_value(
        &self,
        key: StateKey,
        value: Option<Vec<u8>>,
        expected: Option<Option<Vec<u8>>>,
    ) -> a2a::Result<bool>;

    /// Returns up to `limit` keys that start with `prefix.key` and sort after `after`, in byte order.
    async fn list_keys(&self, prefix: StateKey, after: Option<String>, limit: u32) -> a2a::Result<Vec<String>>;
}
