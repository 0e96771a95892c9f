//! Forwards guest log lines to the host's log, and keeps the latest in a ring buffer for the admin API.

use std::collections::{HashMap, VecDeque};

use parking_lot::Mutex;
use serde::Serialize;
use warren_host_a2a::{Id, Timestamp};

use crate::{agent_config::ResolvedAgentConfig, log_level::LogLevel};

/// The limit is per tenant, so that one tenant cannot evict another's lines.
const MAX_BYTES_PER_TENANT: usize = 4 << 20;

/// Large enough for a traceback.
pub(crate) const MAX_LINE_BYTES: usize = 16 << 10;

/// The approximate memory overhead of a line, excluding its text.
const LINE_OVERHEAD_BYTES: usize = 128;

#[derive(Clone, Debug, Serialize)]
pub struct LogLine {
    /// A sequence number over all lines of this process.
    pub number: u64,
    pub at: Timestamp,
    pub tenant: Id,
    pub agent: Id,
    /// Empty for `describe`.
    pub task: Id,
    pub level: LogLevel,
    /// Not sanitized: it may contain control characters.
    pub text: String,
}

#[derive(Default)]
pub struct LogBuffer(Mutex<BufferState>);

#[derive(Default)]
struct BufferState {
    last_number: u64,
    by_tenant: HashMap<Id, TenantLines>,
}

#[derive(Default)]
struct TenantLines {
    lines: VecDeque<LogLine>,
    bytes: usize,
}

impl LogBuffer {
    pub(crate) fn write_line(&self, agent_config: &ResolvedAgentConfig, task_id: &Id, level: LogLevel, text: &str) {
        let text = text[..text.floor_char_boundary(MAX_LINE_BYTES)].trim_end();
        let ResolvedAgentConfig { tenant, agent, mocks, .. } = agent_config;
        if let Some(mocks) = mocks {
            return mocks.write_log(level, text);
        }
        macro_rules! emit_event {
            ($level:ident) => {
                // A field is quoted and escaped, which prevents log injection.
                tracing::$level!(target: "guest", %tenant, %agent, task = %task_id, text)
            };
        }
        match level {
            LogLevel::Debug => emit_event!(debug),
            LogLevel::Info => emit_event!(info),
            LogLevel::Warn => emit_event!(warn),
            LogLevel::Error => emit_event!(error),
        }
        let state = &mut *self.0.lock();
        state.last_number += 1;
        let TenantLines { lines, bytes } = state.by_tenant.entry(tenant.clone()).or_default();
        *bytes += text.len() + LINE_OVERHEAD_BYTES;
        lines.push_back(LogLine {
            number: state.last_number,
            at: Timestamp::now(),
            tenant: tenant.clone(),
            agent: agent.clone(),
            task: task_id.clone(),
            level,
            text: text.into(),
        });
        while *bytes > MAX_BYTES_PER_TENANT {
            *bytes -= lines.pop_front().map_or(*bytes, |line| line.text.len() + LINE_OVERHEAD_BYTES);
        }
    }

    /// Returns the newest `limit` lines that match `filter` and are numbered above `after`, oldest first.
    pub fn read_lines(&self, after: u64, limit: usize, filter: impl Fn(&LogLine) -> bool) -> Vec<LogLine> {
        let state = self.0.lock();
        let newest_lines = state.by_tenant.values().flat_map(|TenantLines { lines, .. }| {
            lines.iter().rev().take_while(|line| line.number > after).filter(|line| filter(line)).take(limit)
        });
        let mut matches: Vec<_> = newest_lines.collect();
        matches.sort_unstable_by_key(|line| line.number);
        matches[matches.len().saturating_sub(limit)..].iter().copied().cloned().collect()
    }
}
