//! Divides the host's buffer memory, and shares the memory and threads of large responses fairly between tenants.

use std::{
    num::NonZero,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread::available_parallelism,
    time::Duration,
};

use warren_host_a2a::{self as a2a, ErrorKind, Id};
use warren_host_budget::{Budget, Permit};

use crate::registry::catalog::Catalog;

/// How long a response that is already in progress waits for memory or a thread.
const WAIT_TIMEOUT: Duration = Duration::from_secs(60);

/// How long a new response waits for memory before it is refused.
const ADMISSION_TIMEOUT: Duration = Duration::from_secs(5);

/// The parts of `Catalog::buffer_memory`, in bytes.
#[derive(Clone, Copy)]
pub struct BufferCapacities {
    pub connections: u64,
    pub request_bodies: u64,
    response_bodies: u64,
    log_pages: u64,
}

impl BufferCapacities {
    pub fn new(buffer_memory: u64) -> Self {
        let eighth = buffer_memory / 8;
        Self { connections: 2 * eighth, request_bodies: 3 * eighth, response_bodies: eighth, log_pages: 2 * eighth }
    }
}

/// Bodies and pages are separate budgets, because a response holds its buffer while it waits for a page.
pub(super) struct SharedBudgets {
    bodies: Budget,
    pages: Budget,
    threads: Budget,
    buffer_memory: AtomicU64,
    tenant_count: AtomicU64,
}

impl SharedBudgets {
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            bodies: Budget::new("response_body_bytes", 0),
            pages: Budget::new("log_page_bytes", 0),
            threads: Budget::new("response_encoders", available_parallelism().map_or(1, NonZero::get) as u64),
            buffer_memory: AtomicU64::new(0),
            tenant_count: AtomicU64::new(0),
        })
    }

    pub fn apply_catalog(&self, catalog: &Catalog) {
        let tenant_count = catalog.tenants.len() as u64;
        if self.buffer_memory.load(Relaxed) == catalog.buffer_memory && self.tenant_count.load(Relaxed) == tenant_count
        {
            return;
        }
        let capacities = BufferCapacities::new(catalog.buffer_memory);
        self.bodies.set_capacity(capacities.response_bodies);
        self.pages.set_capacity(capacities.log_pages);
        // `threads` always keeps a reserve, which leaves a core for the I/O threads.
        self.bodies.set_shared(tenant_count > 1);
        self.pages.set_shared(tenant_count > 1);
        self.buffer_memory.store(catalog.buffer_memory, Relaxed);
        self.tenant_count.store(tenant_count, Relaxed);
    }

    pub fn bind_tenant(self: &Arc<Self>, tenant: &Id) -> ResponseBudget {
        ResponseBudget { shared: self.clone(), tenant: tenant.clone() }
    }
}

/// One tenant's access to the resources of large responses.
///
/// A reservation counts for at most half of its budget, so that every stored value can be read with any capacity.
#[derive(Clone)]
pub struct ResponseBudget {
    shared: Arc<SharedBudgets>,
    tenant: Id,
}

impl ResponseBudget {
    /// Data up to this size needs no reservation: the limit on open requests bounds it.
    pub const MAX_UNRESERVED_BYTES: usize = 16 << 10;
    /// Data up to this size is decoded and encoded on the I/O threads, in well under a millisecond.
    pub const MAX_INLINE_BYTES: usize = 256 << 10;

    fn get_capacities(&self) -> BufferCapacities {
        BufferCapacities::new(self.shared.buffer_memory.load(Relaxed))
    }

    fn clamp_body_size(&self, byte_count: usize) -> u64 {
        (byte_count as u64).min(self.get_capacities().response_bodies / 2)
    }

    fn clamp_page_size(&self, byte_count: usize) -> u64 {
        (byte_count as u64).min(self.get_capacities().log_pages / 2)
    }

    /// Reserves memory for encoded output.
    pub fn try_reserve_body(&self, byte_count: usize) -> a2a::Result<Permit> {
        Ok(self.shared.bodies.try_acquire(&self.tenant, self.clamp_body_size(byte_count))?)
    }

    /// Reserves `byte_count` for a new response. While it waits, the `loaded_bytes` that it holds are reserved too.
    pub async fn admit_response(&self, byte_count: usize, loaded_bytes: usize) -> a2a::Result<Permit> {
        let amount = self.clamp_body_size(byte_count);
        if let Some(permit) = self.shared.bodies.acquire_if_available(&self.tenant, amount) {
            return Ok(permit);
        }
        let _loaded_permit = self.try_reserve_page(loaded_bytes)?;
        Ok(self.shared.bodies.acquire(&self.tenant, amount, ADMISSION_TIMEOUT).await?)
    }

    /// Reserves memory for a further chunk of a response.
    pub async fn reserve_body(&self, byte_count: usize) -> a2a::Result<Permit> {
        Ok(self.shared.bodies.acquire(&self.tenant, self.clamp_body_size(byte_count), WAIT_TIMEOUT).await?)
    }

    /// Grows `permit`, which is a body reservation, to `byte_count` in total.
    pub fn try_grow_body(&self, permit: &mut Permit, byte_count: usize) -> a2a::Result<()> {
        Ok(permit.try_grow(self.clamp_body_size(byte_count).saturating_sub(permit.amount()))?)
    }

    /// Reserves memory for log entries. The caller must not hold another such reservation, or it could deadlock.
    pub(super) async fn reserve_page(&self, byte_count: usize) -> a2a::Result<Permit> {
        Ok(self.shared.pages.acquire(&self.tenant, self.clamp_page_size(byte_count), WAIT_TIMEOUT).await?)
    }

    pub(super) fn try_reserve_page(&self, byte_count: usize) -> a2a::Result<Permit> {
        Ok(self.shared.pages.try_acquire(&self.tenant, self.clamp_page_size(byte_count))?)
    }

    /// Runs `work` off the I/O threads. It continues if this future is dropped, so it should own its reservations.
    pub async fn run_blocking<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> a2a::Result<T> {
        let permit = self.shared.threads.acquire(&self.tenant, 1, WAIT_TIMEOUT).await?;
        let task = tokio::task::spawn_blocking(move || {
            let _permit = permit;
            work()
        });
        task.await
            .map_err(|error| ErrorKind::Internal.with_message(format_args!("cannot encode the response: {error}")))
    }

    /// Runs `work` on this thread if it processes at most [`Self::MAX_INLINE_BYTES`], and otherwise off it.
    pub async fn run_sized<T: Send + 'static>(
        &self,
        byte_count: usize,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> a2a::Result<T> {
        if byte_count <= Self::MAX_INLINE_BYTES { Ok(work()) } else { self.run_blocking(work).await }
    }
}
