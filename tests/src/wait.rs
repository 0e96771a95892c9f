//! Polling with a timeout.

use std::time::Duration;

/// The timeout of every wait in a test. It is long because no test measures speed.
pub const TIMEOUT: Duration = Duration::from_secs(90);

/// Calls `poll` until it returns a value. Panics with `description` after [`TIMEOUT`].
pub async fn wait_until<T>(description: &str, mut poll: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = tokio::time::Instant::now() + TIMEOUT;
    loop {
        if let Some(value) = poll().await {
            return value;
        }
        assert!(tokio::time::Instant::now() < deadline, "timed out after {TIMEOUT:?} waiting until {description}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}
