//! One sandbox's log: the `log` import and standard output and error, under one quota.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use bytes::Bytes;
use warren_host_a2a::Id;
use wasmtime_wasi::{
    cli::{IsTerminal, StdoutStream},
    p2::{OutputStream, Pollable, StreamError, StreamResult},
};

use crate::{
    agent_config::ResolvedAgentConfig,
    fault::Fault,
    log_buffer::{LogBuffer, MAX_LINE_BYTES},
    log_level::LogLevel,
};

/// Charged for each line, so that empty lines also count toward `limits.log`.
const LINE_OVERHEAD_BYTES: usize = 64;

pub(crate) struct GuestLog {
    logs: Arc<LogBuffer>,
    agent_config: Arc<ResolvedAgentConfig>,
    task_id: Id,
    charged_bytes: AtomicUsize,
}

impl GuestLog {
    pub fn new(logs: Arc<LogBuffer>, agent_config: Arc<ResolvedAgentConfig>, task_id: Id) -> Self {
        Self { logs, agent_config, task_id, charged_bytes: AtomicUsize::new(0) }
    }

    pub fn write_line(&self, level: LogLevel, text: &str) -> Result<(), Fault> {
        let cost = text.len() + LINE_OVERHEAD_BYTES;
        let limit = self.agent_config.limits.log;
        if self.charged_bytes.fetch_add(cost, Ordering::Relaxed) + cost > limit.as_usize() {
            return Err(Fault::Log(limit));
        }
        self.logs.write_line(&self.agent_config, &self.task_id, level, text);
        Ok(())
    }
}

/// Standard output or error. Its streams share one unfinished line, since a guest may open a new stream for each write.
#[derive(Clone)]
pub(crate) struct Stdio(Arc<parking_lot::Mutex<LineBuffer>>);

struct LineBuffer {
    log: Arc<GuestLog>,
    level: LogLevel,
    bytes: Vec<u8>,
}

impl Stdio {
    pub fn new(log: Arc<GuestLog>, level: LogLevel) -> Self {
        Self(Arc::new(parking_lot::Mutex::new(LineBuffer { log, level, bytes: Vec::new() })))
    }
}

impl LineBuffer {
    fn flush_line(&mut self) -> Result<(), Fault> {
        let result = self.log.write_line(self.level, &String::from_utf8_lossy(&self.bytes));
        self.bytes.clear();
        result
    }
}

impl Drop for LineBuffer {
    fn drop(&mut self) {
        if !self.bytes.is_empty() {
            // The sandbox is being destroyed, so a fault has no guest to stop.
            let _ = self.flush_line();
        }
    }
}

impl IsTerminal for Stdio {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Stdio {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    /// Used only by WASI 0.3, which is not linked.
    fn async_stream(&self) -> Box<dyn tokio::io::AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}

impl OutputStream for Stdio {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let mut line = self.0.lock();
        for segment in bytes.chunks(MAX_LINE_BYTES).flat_map(|chunk| chunk.split_inclusive(|byte| *byte == b'\n')) {
            line.bytes.extend_from_slice(segment);
            if segment.ends_with(b"\n") || line.bytes.len() >= MAX_LINE_BYTES {
                line.flush_line().map_err(|fault| StreamError::Trap(fault.into()))?;
            }
        }
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(MAX_LINE_BYTES)
    }
}

#[async_trait::async_trait]
impl Pollable for Stdio {
    async fn ready(&mut self) {}
}
