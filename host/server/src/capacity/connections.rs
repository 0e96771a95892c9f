//! The open connections, and their eviction under pressure.
//!
//! A connection belongs to no tenant until a request on it is authenticated, so it cannot be refused fairly when it is
//! accepted. Instead, one with no admitted request is closed when a new one needs its descriptor. Fewer requests are
//! admitted than there are connections, so such a connection always exists.

use std::{
    cmp::Reverse,
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    time::{Instant, sleep, timeout},
};
use warren_host_a2a::Id;
use warren_host_budget::{Budget, Permit, record_refusal};

/// The `tenant` label of whatever precedes authentication. A tenant's name has no `@`.
pub(crate) const UNAUTHENTICATED_LABEL: &str = "@unauthenticated";

/// The approximate memory of an idle connection, or of a small request.
pub(crate) const CONNECTION_BYTES: u64 = 16 << 10;

/// The time that a new connection has for its TLS handshake and first request, before it can be evicted.
const MIN_UNAUTHENTICATED_AGE: Duration = Duration::from_millis(250);

const EVICTION_INTERVAL: Duration = Duration::from_millis(50);

/// One scan of the table evicts this fraction of it, which makes the amortized cost of an eviction constant.
const EVICTION_DIVISOR: usize = 128;

/// Above the streams of one HTTP/2 connection, so that a burst on a few connections is never evicted.
const MIN_UNADMITTED_CAPACITY: u64 = 1024 * CONNECTION_BYTES;

pub(crate) struct ConnectionTable {
    budget: Budget,
    label: Id,
    slots: Mutex<HashMap<u64, Arc<ConnectionSlot>>>,
    next_id: AtomicU64,
    unadmitted: Arc<UnadmittedMemory>,
}

/// The memory of incomplete headers, and of HTTP/2 streams that are not admitted.
#[derive(Default)]
struct UnadmittedMemory {
    byte_count: AtomicU64,
    capacity: AtomicU64,
    exceeded: Notify,
}

pub(crate) struct ConnectionSlot {
    state: Mutex<SlotState>,
    unadmitted_bytes: AtomicU64,
    unadmitted_total: Arc<UnadmittedMemory>,
    evicted: Notify,
}

struct SlotState {
    /// The tenant of the last authenticated request.
    owner: Option<Id>,
    admitted_count: usize,
    /// An unauthenticated request does not update it.
    idle_since: Instant,
    is_evicted: bool,
}

/// Keeps a connection in the table.
pub(crate) struct ConnectionEntry {
    table: Arc<ConnectionTable>,
    id: u64,
    slot: Arc<ConnectionSlot>,
    _permit: Permit,
}

impl ConnectionTable {
    pub fn new() -> Arc<Self> {
        let budget = Budget::new("connections", 0);
        budget.set_shared(false);
        let label = UNAUTHENTICATED_LABEL.into();
        Arc::new(Self { budget, label, slots: Mutex::default(), next_id: 0.into(), unadmitted: Arc::default() })
    }

    pub fn set_capacity(&self, connection_count: u64) {
        self.budget.set_capacity(connection_count);
        self.unadmitted.capacity.store((connection_count * CONNECTION_BYTES).max(MIN_UNADMITTED_CAPACITY), Relaxed);
    }

    /// Registers an accepted connection. If the table is full, first evicts idle connections.
    pub async fn add_connection(self: &Arc<Self>) -> ConnectionEntry {
        let mut permit = self.budget.acquire_if_available(&self.label, 1);
        let permit = loop {
            if let Some(permit) = permit {
                break permit;
            }
            self.evict_idle_connections();
            // The outer timeout is not counted as a refusal.
            let acquire = self.budget.acquire(&self.label, 1, 100 * EVICTION_INTERVAL);
            permit = timeout(EVICTION_INTERVAL, acquire).await.ok().and_then(Result::ok);
        };
        let state = SlotState { owner: None, admitted_count: 0, idle_since: Instant::now(), is_evicted: false };
        let slot = Arc::new(ConnectionSlot {
            state: Mutex::new(state),
            unadmitted_bytes: AtomicU64::new(0),
            unadmitted_total: self.unadmitted.clone(),
            evicted: Notify::new(),
        });
        let id = self.next_id.fetch_add(1, Relaxed);
        self.slots.lock().insert(id, slot.clone());
        ConnectionEntry { table: self.clone(), id, slot, _permit: permit }
    }

    /// Evicts the oldest idle connections of the owner that has the most, so that a flood evicts only itself.
    fn evict_idle_connections(&self) {
        let slots = self.slots.lock();
        let mut idle_slots = HashMap::<Option<Id>, Vec<_>>::new();
        for slot in slots.values() {
            let state = slot.state.lock();
            if state.admitted_count == 0 && !state.is_evicted {
                idle_slots.entry(state.owner.clone()).or_default().push((state.idle_since, slot));
            }
        }
        let Some((owner, mut candidates)) = idle_slots.into_iter().max_by_key(|(_, slots)| slots.len()) else { return };
        candidates.retain(|(idle_since, _)| owner.is_some() || idle_since.elapsed() >= MIN_UNAUTHENTICATED_AGE);
        candidates.sort_unstable_by_key(|(idle_since, _)| *idle_since);
        for (_, slot) in candidates.into_iter().take(slots.len().div_ceil(EVICTION_DIVISOR)) {
            let mut state = slot.state.lock();
            // A request may have been admitted since the scan.
            if state.admitted_count == 0 {
                self.evict_slot(slot, &mut state);
            }
        }
    }

    /// Whenever unadmitted requests hold too much memory, evicts the connections that hold the most. Never returns.
    pub async fn enforce_unadmitted_limit(&self) {
        loop {
            self.unadmitted.exceeded.notified().await;
            // Most of a burst is admitted or answered within this time.
            sleep(EVICTION_INTERVAL).await;
            let slots = self.slots.lock();
            let open_slots = slots.values().filter(|slot| !slot.state.lock().is_evicted);
            let mut candidates: Vec<_> = open_slots.map(|slot| (slot.unadmitted_bytes.load(Relaxed), slot)).collect();
            let total_bytes: u64 = candidates.iter().map(|(byte_count, _)| byte_count).sum();
            let mut excess_bytes = total_bytes.saturating_sub(self.unadmitted.capacity.load(Relaxed));
            candidates.sort_unstable_by_key(|(byte_count, _)| Reverse(*byte_count));
            for (byte_count, slot) in candidates {
                if excess_bytes == 0 {
                    break;
                }
                excess_bytes = excess_bytes.saturating_sub(byte_count);
                self.evict_slot(slot, &mut slot.state.lock());
            }
        }
    }

    fn evict_slot(&self, slot: &ConnectionSlot, state: &mut SlotState) {
        state.is_evicted = true;
        slot.evicted.notify_one();
        record_refusal("connections", state.owner.as_ref().unwrap_or(&self.label));
    }
}

impl ConnectionSlot {
    /// Returns when the connection must be closed.
    pub async fn wait_for_eviction(&self) {
        self.evicted.notified().await;
    }

    /// Attributes the connection to `owner`, and with `is_admitted` protects it until [`Self::end_admitted_request`].
    pub fn attribute_request(&self, owner: &Id, is_admitted: bool) {
        let mut state = self.state.lock();
        if state.owner.as_ref() != Some(owner) {
            state.owner = Some(owner.clone());
        }
        state.admitted_count += usize::from(is_admitted);
    }

    pub fn end_admitted_request(&self) {
        let mut state = self.state.lock();
        state.admitted_count -= 1;
        state.idle_since = Instant::now();
    }

    pub fn add_unadmitted_bytes(&self, byte_count: u64) {
        self.unadmitted_bytes.fetch_add(byte_count, Relaxed);
        let total = &self.unadmitted_total;
        if total.byte_count.fetch_add(byte_count, Relaxed) + byte_count > total.capacity.load(Relaxed) {
            total.exceeded.notify_one();
        }
    }

    pub fn subtract_unadmitted_bytes(&self, byte_count: u64) {
        if byte_count > 0 {
            self.unadmitted_bytes.fetch_sub(byte_count, Relaxed);
            self.unadmitted_total.byte_count.fetch_sub(byte_count, Relaxed);
        }
    }
}

impl ConnectionEntry {
    pub fn slot(&self) -> &Arc<ConnectionSlot> {
        &self.slot
    }
}

impl Drop for ConnectionEntry {
    fn drop(&mut self) {
        self.table.slots.lock().remove(&self.id);
    }
}
