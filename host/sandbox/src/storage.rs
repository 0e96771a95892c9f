//! Tracks a tenant's stored bytes between reads of the store, and enforces `quota.storage` before each write.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use warren_host_a2a::{self as a2a, ErrorKind, Id};
use warren_host_budget::record_refusal;
use warren_host_config::Quota;

const RETRY_DELAY: Duration = Duration::from_secs(60);

pub struct StorageAccount {
    tenant: Id,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The size last read from the store, plus the bytes that this host has written since.
    stored_bytes: u64,
    /// Written since the latest read of the store began, so possibly missing from its result.
    recent_bytes: u64,
    /// Accepted for writing, but not yet committed.
    reserved_bytes: u64,
    /// The unpacked files of the tenant's plugins, which are in the code cache and not in the store.
    bundled_bytes: u64,
    /// Set while the disk is nearly full: the stored size at which the tenant is refused.
    disk_limit: Option<u64>,
}

impl StorageAccount {
    pub(crate) fn new(tenant: Id) -> Arc<Self> {
        Arc::new(Self { tenant, state: Mutex::default() })
    }

    /// Fails if the tenant has reached `quota.storage`, or its share of a nearly full disk.
    pub fn check_quota(&self, quota: &Quota) -> a2a::Result<()> {
        self.add_reserved_bytes(quota, 0)
    }

    /// Fails as [`Self::check_quota`] does. The check and the addition are atomic, so concurrent writers together
    /// exceed the quota by at most one write.
    pub fn reserve_bytes(self: &Arc<Self>, quota: &Quota, bytes: usize) -> a2a::Result<StorageReservation> {
        self.add_reserved_bytes(quota, bytes as u64)?;
        Ok(StorageReservation { account: Some(self.clone()), bytes: bytes as u64 })
    }

    pub fn set_bundled_bytes(&self, bytes: u64) {
        self.state.lock().bundled_bytes = bytes;
    }

    pub(crate) fn begin_sync(&self) {
        self.state.lock().recent_bytes = 0;
    }

    pub(crate) fn set_stored_bytes(&self, bytes: u64) {
        let mut state = self.state.lock();
        state.stored_bytes = bytes + std::mem::take(&mut state.recent_bytes);
    }

    pub(crate) fn set_disk_limit(&self, limit: Option<u64>) {
        self.state.lock().disk_limit = limit;
    }

    fn add_reserved_bytes(&self, quota: &Quota, bytes: u64) -> a2a::Result<()> {
        let mut state = self.state.lock();
        let used_bytes = state.stored_bytes + state.reserved_bytes;
        let exceeded_quota = quota.storage.filter(|limit| used_bytes + state.bundled_bytes >= limit.0);
        if exceeded_quota.is_none() && state.disk_limit.is_none_or(|limit| used_bytes < limit) {
            state.reserved_bytes += bytes;
            return Ok(());
        }
        drop(state);
        let message = if let Some(limit) = exceeded_quota {
            format!("the tenant has reached its storage quota of {limit} (quota.storage)")
        } else {
            record_refusal("disk_space", &self.tenant);
            "the host's disk is nearly full, and this tenant is among its largest consumers".into()
        };
        Err(ErrorKind::ResourceExhausted.with_message(message).with_retry_after(RETRY_DELAY))
    }
}

/// Bytes that count toward a tenant's storage until they are committed. Dropping it releases them.
#[derive(Default)]
#[must_use]
pub struct StorageReservation {
    account: Option<Arc<StorageAccount>>,
    bytes: u64,
}

impl StorageReservation {
    /// `other` must belong to the same tenant.
    pub fn merge(&mut self, mut other: Self) {
        self.bytes += std::mem::take(&mut other.bytes);
        if self.account.is_none() {
            self.account = other.account.take();
        }
    }

    /// Counts the reserved bytes as stored, or `min_stored_bytes` if that is more, and empties the reservation.
    pub fn commit(&mut self, min_stored_bytes: u64) {
        if let Some(account) = &self.account {
            let bytes = std::mem::take(&mut self.bytes);
            let mut state = account.state.lock();
            state.reserved_bytes -= bytes;
            state.stored_bytes += bytes.max(min_stored_bytes);
            state.recent_bytes += bytes.max(min_stored_bytes);
        }
    }
}

impl Drop for StorageReservation {
    fn drop(&mut self) {
        if let Some(account) = self.account.as_ref().filter(|_| self.bytes > 0) {
            account.state.lock().reserved_bytes -= self.bytes;
        }
    }
}

#[cfg(test)]
mod tests {
    use warren_host_config::Size;

    use super::*;

    #[test]
    fn a_read_of_the_store_loses_no_reserved_or_concurrently_committed_bytes() {
        let quota = Quota { storage: Some(Size(100)), ..Quota::default() };
        let account = StorageAccount::new("acme".into());
        let uncommitted = account.reserve_bytes(&quota, 50).unwrap();
        account.begin_sync();
        account.reserve_bytes(&quota, 30).unwrap().commit(0);
        account.set_stored_bytes(20);
        assert!(account.check_quota(&quota).is_err());
        drop(uncommitted);
        assert!(account.check_quota(&quota).is_ok());
    }
}
