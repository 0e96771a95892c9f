//! Sleep and random bytes. The standard library's clocks and `thread::sleep` work too.

use std::time::Duration;

use crate::host::system;

/// The host's limit for one call.
const MAX_RANDOM_BYTES_PER_CALL: usize = 65_536;

/// Waits without using CPU time. In a native test it returns at once.
pub fn sleep(duration: Duration) {
    system::sleep(to_milliseconds(duration));
}

/// Secure random bytes, different in every sandbox.
pub fn random(length: usize) -> Vec<u8> {
    let sizes =
        (0..length).step_by(MAX_RANDOM_BYTES_PER_CALL).map(|start| MAX_RANDOM_BYTES_PER_CALL.min(length - start));
    sizes.flat_map(|size| system::random(size as u32)).collect()
}

pub(crate) fn to_milliseconds(duration: Duration) -> u32 {
    duration.as_millis().try_into().unwrap_or(u32::MAX)
}
