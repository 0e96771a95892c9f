//! Restarts background tasks, which must run for as long as the host does.

use std::{panic::AssertUnwindSafe, time::Duration};

use futures::FutureExt as _;
use tokio::time::{Instant, sleep};

use crate::readiness::UnreadyGuard;

const INITIAL_RESTART_DELAY: Duration = Duration::from_millis(100);
const MAX_RESTART_DELAY: Duration = Duration::from_secs(30);
/// A task that ran for this long is restarted after the initial delay again.
const STABLE_DURATION: Duration = Duration::from_secs(60);

/// Runs `run_task(service)` until dropped, and again with exponential backoff whenever it panics or returns. The host
/// is unready during each delay.
pub async fn supervise<S: Clone, F: Future<Output = ()>>(name: &'static str, service: S, run_task: impl Fn(S) -> F) {
    let mut delay = INITIAL_RESTART_DELAY;
    loop {
        let started_at = Instant::now();
        let has_panicked = AssertUnwindSafe(run_task(service.clone())).catch_unwind().await.is_err();
        if started_at.elapsed() >= STABLE_DURATION {
            delay = INITIAL_RESTART_DELAY;
        }
        let reason = format!("the background task `{name}` {}", if has_panicked { "panicked" } else { "returned" });
        tracing::error!("{reason}; restarting it in {delay:?}");
        let _unready_guard = UnreadyGuard::new(reason);
        sleep(delay).await;
        delay = (delay * 2).min(MAX_RESTART_DELAY);
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::mpsc;

    use super::*;
    use crate::readiness::get_unready_reason;

    #[tokio::test]
    async fn a_task_is_restarted_after_a_panic_and_the_host_is_unready_until_then() {
        let (start_sender, mut starts) = mpsc::unbounded_channel();
        let run_task = async |start_sender: mpsc::UnboundedSender<_>| {
            let (panic_sender, panic_receiver) = tokio::sync::oneshot::channel::<bool>();
            start_sender.send(panic_sender).unwrap();
            assert!(!panic_receiver.await.unwrap());
        };
        let _supervisor =
            tokio_util::task::AbortOnDropHandle::new(tokio::spawn(supervise("a", start_sender, run_task)));
        for (should_panic, expected_cause) in [(true, "panicked"), (false, "returned"), (true, "panicked")] {
            let panic_sender = starts.recv().await.unwrap();
            assert_eq!(get_unready_reason(), None);
            panic_sender.send(should_panic).unwrap();
            // The runtime has one thread, so the supervisor runs here.
            tokio::task::yield_now().await;
            assert_eq!(get_unready_reason(), Some(format!("the background task `a` {expected_cause}")));
        }
    }
}
