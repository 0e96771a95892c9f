//! The memory that one sandbox holds: its linear memories, its tables, its files in `/tmp` and its native stack.

use parking_lot::Mutex;
use warren_host_config::Size;

use crate::{
    admission::Permit,
    fault::Fault,
    native_stack::{INITIAL_STACK_BYTES, NativeStack},
};

pub(crate) struct MemoryAccount {
    limit: Size,
    usage: Mutex<Usage>,
}

struct Usage {
    bytes: u64,
    /// Counts toward the limits of the tenant and the host. The sandbox's own stack limit is fixed.
    stack_bytes: u64,
    stack: Option<NativeStack>,
    permit: Permit,
}

impl Usage {
    fn grow_permit(&mut self) -> Result<(), Fault> {
        if self.permit.try_grow_memory(self.bytes + self.stack_bytes) { Ok(()) } else { Err(Fault::SharedMemory) }
    }
}

impl MemoryAccount {
    pub fn new(limit: Size, permit: Permit) -> Self {
        Self { limit, usage: Mutex::new(Usage { bytes: 0, stack_bytes: INITIAL_STACK_BYTES, stack: None, permit }) }
    }

    pub fn get_used_bytes(&self) -> u64 {
        self.usage.lock().bytes
    }

    /// Counts `bytes` toward the limits of the sandbox, its tenant and the host. Exceeding one traps the guest, since a
    /// failed allocation would cause a crash that hides the cause.
    pub fn reserve_bytes(&self, bytes: u64) -> Result<(), Fault> {
        let mut usage = self.usage.lock();
        let total = usage.bytes.saturating_add(bytes);
        if total > self.limit.0 {
            return Err(Fault::Memory(self.limit));
        }
        usage.bytes = total;
        usage.grow_permit()
    }

    pub fn set_stack(&self, stack: NativeStack) {
        self.usage.lock().stack = Some(stack);
    }

    /// Counts the stack's growth. Called whenever the guest is suspended: the guests that are running are few, since
    /// each occupies a thread.
    pub fn charge_stack(&self) -> Result<(), Fault> {
        let mut usage = self.usage.lock();
        let stack_bytes = usage.stack.as_mut().map_or(0, NativeStack::measure_bytes);
        if stack_bytes <= usage.stack_bytes {
            return Ok(());
        }
        usage.stack_bytes = stack_bytes;
        usage.grow_permit()
    }

    /// Does not shrink the permit: admission keeps counting the sandbox's peak usage.
    pub fn release_bytes(&self, bytes: u64) {
        let mut usage = self.usage.lock();
        usage.bytes = usage.bytes.saturating_sub(bytes);
    }
}
