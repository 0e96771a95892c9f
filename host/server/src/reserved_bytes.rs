//! Ties a reservation to the buffer that it covers. hyper can hold a buffer long after its body has ended.

use bytes::Bytes;

struct GuardedBuffer<G> {
    buffer: Vec<u8>,
    _guard: G,
}

impl<G> AsRef<[u8]> for GuardedBuffer<G> {
    fn as_ref(&self) -> &[u8] {
        &self.buffer
    }
}

/// `guard` is dropped with the last reference to the returned bytes.
pub(crate) fn attach_guard(buffer: Vec<u8>, guard: impl Send + 'static) -> Bytes {
    Bytes::from_owner(GuardedBuffer { buffer, _guard: guard })
}
