//! Measures and limits the CPU time of one sandbox.

use std::{
    sync::{Arc, atomic::Ordering},
    task::{Context, Poll},
    time::Duration,
};

use futures::future::BoxFuture;
use warren_host_a2a::Id;

use crate::{agent_config::ResolvedAgentConfig, fault::Fault, usage::Usage};

/// An agent whose mean poll duration exceeds this is not polled on the I/O threads.
const INLINE_POLL_THRESHOLD: Duration = Duration::from_micros(250);

/// A sandbox leaves the I/O threads once it has used this much CPU time.
const INLINE_CPU_BUDGET: Duration = Duration::from_millis(1);

/// CPU time is the total duration of the polls, so waiting is not charged.
pub struct MeteredSandbox<T> {
    sandbox: BoxFuture<'static, wasmtime::Result<T>>,
    agent_config: Arc<ResolvedAgentConfig>,
    cpu_time: Duration,
    recorded_cpu_time: Duration,
}

impl<T> MeteredSandbox<T> {
    pub fn new(sandbox: BoxFuture<'static, wasmtime::Result<T>>, agent_config: Arc<ResolvedAgentConfig>) -> Self {
        Self { sandbox, agent_config, cpu_time: Duration::ZERO, recorded_cpu_time: Duration::ZERO }
    }

    pub fn tenant(&self) -> &Id {
        &self.agent_config.tenant
    }

    pub fn can_poll_inline(&self) -> bool {
        self.cpu_time < INLINE_CPU_BUDGET
            && self.agent_config.mean_poll_nanos.load(Ordering::Relaxed) <= INLINE_POLL_THRESHOLD.as_nanos() as u64
    }

    /// Polls the sandbox once, then charges it the duration that `get_elapsed` returns.
    pub fn poll(
        &mut self,
        context: &mut Context<'_>,
        get_elapsed: impl FnOnce() -> Duration,
    ) -> Poll<wasmtime::Result<T>> {
        let poll_result = self.sandbox.as_mut().poll(context);
        let poll_duration = get_elapsed();
        self.cpu_time += poll_duration;
        // A lost update is harmless for an average. Samples are capped, so that one preempted poll cannot move an
        // agent off the I/O threads.
        let mean_nanos = self.agent_config.mean_poll_nanos.load(Ordering::Relaxed);
        let sample_nanos = poll_duration.min(8 * INLINE_POLL_THRESHOLD).as_nanos() as u64;
        self.agent_config.mean_poll_nanos.store(mean_nanos - mean_nanos / 16 + sample_nanos / 16, Ordering::Relaxed);

        let unrecorded_micros = (self.cpu_time - self.recorded_cpu_time).as_micros() as u64;
        self.recorded_cpu_time += Duration::from_micros(unrecorded_micros);
        self.agent_config.record_usage(Usage { cpu_micros: unrecorded_micros, ..Usage::default() });

        let limit = self.agent_config.limits.cpu;
        if poll_result.is_pending() && self.cpu_time > limit.0 {
            Poll::Ready(Err(Fault::Cpu(limit).into()))
        } else {
            poll_result
        }
    }
}
