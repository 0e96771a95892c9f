//! The response of `GET /admin/logs`.

use serde::{Deserialize, Serialize};
use warren_host_a2a::{Id, Timestamp};
use warren_host_sandbox::{self as sandbox, LogLevel};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LogPage {
    pub cursor: String,
    pub lines: Vec<LogLine>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LogLine {
    pub number: u64,
    pub at: Timestamp,
    pub tenant: Id,
    pub agent: Id,
    pub task: Id,
    /// `debug`, `info`, `warn` or `error`.
    pub level: String,
    pub text: String,
}

impl From<sandbox::LogLine> for LogLine {
    fn from(sandbox::LogLine { number, at, tenant, agent, task, level, text }: sandbox::LogLine) -> Self {
        let level = match level {
            LogLevel::Debug => "debug",
            LogLevel::Info => "info",
            LogLevel::Warn => "warn",
            LogLevel::Error => "error",
        };
        Self { number, at, tenant, agent, task, level: level.into(), text }
    }
}
