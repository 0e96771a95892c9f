//! The reasons for which this process is not ready for traffic, apart from its store and its shutdown.

use parking_lot::Mutex;

static REASONS: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Returns why `/readyz` must fail, if it must.
pub fn get_unready_reason() -> Option<String> {
    REASONS.lock().last().cloned()
}

/// Keeps the host unready until it is dropped.
#[must_use]
pub(crate) struct UnreadyGuard {
    reason: String,
}

impl UnreadyGuard {
    pub fn new(reason: String) -> Self {
        REASONS.lock().push(reason.clone());
        Self { reason }
    }
}

impl Drop for UnreadyGuard {
    fn drop(&mut self) {
        let mut reasons = REASONS.lock();
        if let Some(index) = reasons.iter().position(|reason| *reason == self.reason) {
            reasons.remove(index);
        }
    }
}
