//! Restarts a background task of the store after a panic.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use crate::error::{Result, StoreError};

/// Keeps a task that panics immediately from spinning, and lets a readiness probe observe the failure.
const RESTART_DELAY: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub struct Supervisor {
    restarting_tasks: Arc<Mutex<Vec<&'static str>>>,
}

impl Supervisor {
    /// Runs the future that `start_task` returns, and a new one after each panic, until one completes.
    pub async fn supervise_task<F>(self, name: &'static str, mut start_task: impl FnMut() -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        loop {
            let result = AbortOnDropHandle::new(tokio::spawn(start_task())).await;
            let Some(error) = result.err().filter(|error| error.is_panic()) else { return };
            tracing::error!("the store's {name} restarts in {RESTART_DELAY:?}: {error}");
            self.restarting_tasks.lock().push(name);
            tokio::time::sleep(RESTART_DELAY).await;
            let mut restarting_tasks = self.restarting_tasks.lock();
            if let Some(index) = restarting_tasks.iter().position(|task| *task == name) {
                restarting_tasks.remove(index);
            }
        }
    }

    /// Fails while a task waits for its restart.
    pub fn check_tasks(&self) -> Result<()> {
        match self.restarting_tasks.lock().first() {
            Some(name) => Err(StoreError::unavailable(format_args!("its {name} is restarting after a panic"))),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn task_is_reported_and_restarted_after_a_panic() {
        let supervisor = Supervisor::default();
        let mut start_count = 0;
        let supervision = supervisor.clone().supervise_task("listener", || {
            start_count += 1;
            async move { assert!(start_count > 1, "injected panic") }
        });
        let wait_for_failure = async {
            while supervisor.check_tasks().is_ok() {
                tokio::task::yield_now().await;
            }
            supervisor.check_tasks().unwrap_err().to_string()
        };
        let ((), message) = tokio::join!(supervision, wait_for_failure);
        assert!(message.contains("listener is restarting"), "{message}");
        assert_eq!(start_count, 2);
        supervisor.check_tasks().unwrap();
    }
}
