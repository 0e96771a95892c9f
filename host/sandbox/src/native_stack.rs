//! Measures the resident part of a sandbox's native stack, which Wasmtime's resource limiter does not report.
//!
//! A stack is touched page by page from its top, and the pool releases its pages before reuse. So the used part is the
//! run of resident pages around any address in it.

use crate::pool::STACK_BYTES;

/// The resolution of the measurement. It is a multiple of every supported page size.
const PROBE_STEP_BYTES: usize = 64 << 10;

/// What every sandbox is charged at admission. Few guests use more.
pub const INITIAL_STACK_BYTES: u64 = 2 * PROBE_STEP_BYTES as u64;

pub(crate) struct NativeStack {
    /// The lowest and highest probe addresses that are known to be in the used part.
    low_address: usize,
    high_address: usize,
    is_top_found: bool,
}

impl NativeStack {
    /// Must be called on the sandbox's stack.
    #[inline(never)]
    pub fn locate_current() -> Self {
        let marker = 0_u8;
        let address = std::ptr::from_ref(std::hint::black_box(&marker)).addr();
        let page_address = address - address % rustix::param::page_size();
        Self { low_address: page_address, high_address: page_address, is_top_found: false }
    }

    /// Returns the peak usage so far. Takes one system call unless the stack has grown.
    pub fn measure_bytes(&mut self) -> u64 {
        // The guest's first frame, in which the stack was located, can itself be large.
        while !self.is_top_found && self.can_extend_to(self.high_address + PROBE_STEP_BYTES) {
            self.high_address += PROBE_STEP_BYTES;
        }
        self.is_top_found = true;
        while self.can_extend_to(self.low_address - PROBE_STEP_BYTES) {
            self.low_address -= PROBE_STEP_BYTES;
        }
        (self.high_address - self.low_address + 2 * PROBE_STEP_BYTES) as u64
    }

    fn can_extend_to(&self, page_address: usize) -> bool {
        self.high_address - self.low_address < STACK_BYTES && is_page_resident(page_address)
    }
}

#[allow(unsafe_code)]
fn is_page_resident(page_address: usize) -> bool {
    let mut status = 0_u8;
    // SAFETY: `mincore` does not access the page, and writes one byte for it to `status`. An unmapped page is an error.
    let result = unsafe { libc::mincore(std::ptr::without_provenance_mut(page_address), 1, (&raw mut status).cast()) };
    result == 0 && status & 1 == 1
}
