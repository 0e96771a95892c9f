//! The input and the result of one write to a task's log.

use std::sync::Arc;

use warren_host_a2a::{self as a2a, Task};
use warren_host_store::{LogEntry, Segment, TaskRecord, Webhook};

/// A new task's log starts with the client's message and one status.
pub(crate) const INITIAL_ENTRY_COUNT: usize = 2;

/// The contents of one write.
#[derive(Default)]
pub(crate) struct WriteBatch {
    pub entries: Vec<LogEntry>,
    pub checkpoint: Option<Vec<u8>>,
    pub webhook: Option<Webhook>,
}

impl From<Vec<LogEntry>> for WriteBatch {
    fn from(entries: Vec<LogEntry>) -> Self {
        Self { entries, ..Self::default() }
    }
}

pub(crate) enum WriteResult {
    Committed(Arc<Commit>),
    /// The task's current record, or `None` if the task no longer exists, and the unwritten entries.
    Rejected(Option<Box<TaskRecord>>, Vec<LogEntry>),
}

/// Durable log entries, and the task record that resulted from them.
#[derive(Clone)]
pub(crate) struct Commit {
    pub record: TaskRecord,
    pub segment: Arc<Segment>,
}

impl Commit {
    /// From a task's first commit, builds the task as it was before its agent started.
    pub fn build_initial_task(&self, history_limit: Option<u32>) -> a2a::Result<Task> {
        Ok(self.record.build_task(self.segment.entries.iter().take(INITIAL_ENTRY_COUNT).cloned(), history_limit)?)
    }

    /// Builds the task from a commit that contains its whole log.
    pub fn into_task(self: Arc<Self>, history_limit: Option<u32>) -> a2a::Result<Task> {
        let Self { record, segment } = Arc::unwrap_or_clone(self);
        Ok(record.build_task(Arc::unwrap_or_clone(segment).entries, history_limit)?)
    }
}
