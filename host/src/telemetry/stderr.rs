//! A non-blocking writer for standard error: a stalled reader cannot block the host.

use std::{
    fs::File,
    io::{self, Write},
    os::fd::AsFd as _,
    sync::Arc,
    thread,
    time::Duration,
};

use opentelemetry::{Context, trace::TraceContextExt as _};
use parking_lot::{Condvar, Mutex};
use tracing_subscriber::fmt::MakeWriter;
use warren_host_config::LogFormat;

/// About 20,000 typical lines. Further lines are dropped and counted.
const MAX_QUEUED_BYTES: usize = 4 << 20;

/// How long process exit waits for the queue to drain.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) struct StderrWriter {
    format: LogFormat,
    sink: Sink,
}

enum Sink {
    /// A regular file applies no backpressure, and lines written synchronously survive a crash.
    File(File),
    Queue(Arc<Queue>),
}

#[derive(Default)]
struct Queue {
    state: Mutex<QueueState>,
    has_lines: Condvar,
    is_idle: Condvar,
}

#[derive(Default)]
struct QueueState {
    lines: Vec<u8>,
    dropped_count: u64,
    is_writing: bool,
}

/// On drop, waits up to `FLUSH_TIMEOUT` for the queued lines to be written.
pub(super) struct FlushGuard(Arc<Queue>);

impl StderrWriter {
    pub fn open(format: LogFormat) -> io::Result<(Self, FlushGuard)> {
        // Duplicate the descriptor, so that a blocked write does not hold the lock that `eprintln!` takes.
        let file = File::from(io::stderr().as_fd().try_clone_to_owned()?);
        let queue = Arc::<Queue>::default();
        let sink = if file.metadata()?.is_file() {
            Sink::File(file)
        } else {
            let writer_queue = queue.clone();
            thread::Builder::new().name("warren-log".into()).spawn(move || writer_queue.run_writer(file))?;
            Sink::Queue(queue.clone())
        };
        Ok((Self { format, sink }, FlushGuard(queue)))
    }

    /// Returns `line` with a `trace_id` field, or `None` outside a trace.
    fn add_trace_id(&self, line: &[u8]) -> Option<Vec<u8>> {
        let trace_id = Context::map_current(|context| {
            let span = context.span();
            span.span_context().is_valid().then(|| span.span_context().trace_id())
        })?;
        let (offset, field) = match self.format {
            LogFormat::Text => (memchr::memchr(b'\n', line)?, format!(" trace_id={trace_id}")),
            LogFormat::Json => (memchr::memrchr(b'}', line)?, format!(",\"trace_id\":\"{trace_id}\"")),
        };
        Some([&line[..offset], field.as_bytes(), &line[offset..]].concat())
    }
}

impl<'a> MakeWriter<'a> for StderrWriter {
    type Writer = &'a Self;

    fn make_writer(&'a self) -> &'a Self {
        self
    }
}

/// The formatter writes each line whole, in one call.
impl Write for &StderrWriter {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let traced_line = self.add_trace_id(line);
        let full_line = traced_line.as_deref().unwrap_or(line);
        match &self.sink {
            Sink::File(file) => { file }.write_all(full_line)?,
            Sink::Queue(queue) => queue.push(full_line),
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Queue {
    fn push(&self, line: &[u8]) {
        let mut state = self.state.lock();
        if state.lines.len() < MAX_QUEUED_BYTES {
            state.lines.extend_from_slice(line);
        } else {
            state.dropped_count += 1;
        }
        self.has_lines.notify_one();
    }

    fn run_writer(&self, mut file: File) {
        loop {
            let (lines, dropped) = {
                let mut state = self.state.lock();
                state.is_writing = false;
                self.is_idle.notify_all();
                self.has_lines.wait_while(&mut state, |state| state.lines.is_empty());
                state.is_writing = true;
                (std::mem::take(&mut state.lines), std::mem::take(&mut state.dropped_count))
            };
            if dropped > 0 {
                tracing::warn!(dropped, "log lines were lost because standard error was not read in time");
            }
            // There is nowhere left to report a failure.
            let _ = file.write_all(&lines);
        }
    }
}

impl Drop for FlushGuard {
    fn drop(&mut self) {
        let is_busy = |state: &mut QueueState| state.is_writing || !state.lines.is_empty();
        self.0.is_idle.wait_while_for(&mut self.0.state.lock(), is_busy, FLUSH_TIMEOUT);
    }
}
