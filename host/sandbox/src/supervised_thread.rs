//! Threads that are restarted after a panic. Without the epoch or scheduler threads, guests would hang the host.

use std::{
    io,
    panic::{AssertUnwindSafe, catch_unwind},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

/// Short, because guests are not preempted or scheduled meanwhile. It doubles after each consecutive panic.
const INITIAL_RESTART_DELAY: Duration = Duration::from_millis(5);
const MAX_CONSECUTIVE_RESTARTS: u32 = 5;
/// A panic after running for this long is not consecutive.
const STABLE_DURATION: Duration = Duration::from_secs(60);
/// `EX_SOFTWARE`.
const PANIC_EXIT_CODE: i32 = 70;

/// Runs `body` on a new thread until it returns. If it keeps panicking, the process exits.
pub(crate) fn spawn_supervised_thread(
    name: &'static str,
    body: impl Fn() + Send + 'static,
) -> io::Result<JoinHandle<()>> {
    thread::Builder::new().name(name.into()).spawn(move || {
        if !run_with_restarts(name, body) {
            tracing::error!("exiting: the thread {name} panicked after {MAX_CONSECUTIVE_RESTARTS} restarts");
            std::process::exit(PANIC_EXIT_CODE);
        }
    })
}

/// Returns whether `body` returned.
fn run_with_restarts(name: &str, body: impl Fn()) -> bool {
    let mut restart_count = 0;
    loop {
        let started_at = Instant::now();
        if catch_unwind(AssertUnwindSafe(&body)).is_ok() {
            return true;
        }
        if started_at.elapsed() >= STABLE_DURATION {
            restart_count = 0;
        }
        if restart_count == MAX_CONSECUTIVE_RESTARTS {
            return false;
        }
        tracing::error!("restarting the thread {name} after a panic");
        thread::sleep(INITIAL_RESTART_DELAY * (1 << restart_count));
        restart_count += 1;
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn a_thread_is_restarted_until_it_returns_or_reaches_the_restart_limit() {
        let run_with_panics = |panic_count: u32| {
            let run_count = Cell::new(0);
            let has_returned =
                run_with_restarts("test", || assert!(run_count.replace(run_count.get() + 1) >= panic_count));
            (has_returned, run_count.get())
        };
        assert_eq!(run_with_panics(2), (true, 3));
        assert_eq!(run_with_panics(u32::MAX), (false, MAX_CONSECUTIVE_RESTARTS + 1));
    }
}
