//! The thread that increments the engine's epoch, which preempts running guests.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread::{self, Thread},
    time::Duration,
};

use wasmtime::{Engine, EngineWeak};

use crate::supervised_thread::spawn_supervised_thread;

/// The time slice: the longest that a guest runs before it yields to the scheduler.
const EPOCH_INTERVAL: Duration = Duration::from_millis(2);

/// The thread parks after about one second without a live sandbox.
const MAX_IDLE_TICKS: u32 = 500;

pub struct EpochTicker {
    thread: Thread,
    /// Each live sandbox holds a clone, so the reference count also counts the sandboxes.
    is_parked: Arc<AtomicBool>,
}

impl EpochTicker {
    /// Starts the thread, which exits once `engine` is dropped.
    pub fn start(engine: &Engine) -> std::io::Result<Self> {
        let is_parked = Arc::new(AtomicBool::new(false));
        let weak_engine = engine.weak();
        let thread_flag = is_parked.clone();
        let handle = spawn_supervised_thread("warren-epoch", move || run_ticker(&weak_engine, &thread_flag))?;
        Ok(Self { thread: handle.thread().clone(), is_parked })
    }

    /// The epoch advances while any guard is alive. Otherwise the thread parks, so that an idle host does not wake up.
    pub fn acquire_guard(&self) -> impl Send + use<> {
        let guard = self.is_parked.clone();
        if guard.load(Ordering::SeqCst) {
            self.thread.unpark();
        }
        guard
    }
}

fn run_ticker(engine: &EngineWeak, is_parked: &Arc<AtomicBool>) {
    // `EpochTicker` and this thread each hold one reference.
    let is_idle = || Arc::strong_count(is_parked) <= 2;
    let mut idle_ticks = 0;
    while engine.upgrade().inspect(Engine::increment_epoch).is_some() {
        thread::sleep(EPOCH_INTERVAL);
        idle_ticks = if is_idle() { idle_ticks + 1 } else { 0 };
        if idle_ticks > MAX_IDLE_TICKS {
            is_parked.store(true, Ordering::SeqCst);
            std::sync::atomic::fence(Ordering::SeqCst);
            if is_idle() {
                thread::park_timeout(Duration::from_secs(1));
            }
            is_parked.store(false, Ordering::SeqCst);
        }
    }
}
