//! Decides whether an operation on a task is accepted, and which rows it writes.

use warren_host_a2a::State;

use crate::{
    change::{Change, CommitResult, Transition},
    log::EncodedBatch,
    task::{TaskKey, TaskRecord},
    webhook::{PutWebhookResult, Webhook},
};

/// A request to modify one task. Operations on the same task are serialized.
#[derive(Debug)]
pub enum TaskOperation {
    Change(Change),
    PutWebhook { key: TaskKey, webhook: Webhook },
}

/// What a backend reads before it calls [`TaskOperation::decide`].
#[derive(Debug, Default)]
pub struct TaskInputs {
    /// The record with the operation's task id. It may belong to another owner.
    pub record: Option<TaskRecord>,
    /// The number of the task's push configs, excluding [`TaskOperation::get_limited_webhook`].
    pub other_webhook_count: u32,
}

#[derive(Debug)]
pub enum Decision<'a> {
    Write(TaskWrite<'a>),
    /// The current record, or `None` if the owner has no such task.
    Reject(Option<TaskRecord>),
}

/// The rows to write atomically, provided that the task is unchanged since its [`TaskInputs`] were read.
#[derive(Debug)]
pub struct TaskWrite<'a> {
    /// Stored as the task's row, and added to the totals of its state.
    pub record: TaskRecord,
    /// The row that `record` replaces, to subtract from the totals. `None` means insert.
    pub previous: Option<PreviousTask>,
    /// The entire log, stored in the task's row. This saves a segment for a task that ends in its first commit.
    pub inline_log: Option<&'a [u8]>,
    /// Appended as the segment that ends at `record.seq`.
    pub segment: Option<&'a EncodedBatch>,
    /// Replaces the previous checkpoint. The size difference is charged to the tenant.
    pub checkpoint: Option<&'a [u8]>,
    /// Upserted by id, after which only the newest [`Webhook::MAX_PER_TASK`] configs are retained.
    ///
    /// Replacing a config with a different one keeps its cursor, resets its failure count and revokes its claim, so
    /// that nothing more is sent to the previous URL.
    pub webhook: Option<&'a Webhook>,
    /// The initial cursor of `webhook`. If `record.seq` is greater, the task's idle push configs become due.
    pub webhook_cursor: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PreviousTask {
    pub state: State,
    pub status_seq: u64,
    pub log_bytes: u64,
}

impl From<&TaskRecord> for PreviousTask {
    fn from(record: &TaskRecord) -> Self {
        Self { state: record.state, status_seq: record.status_seq, log_bytes: record.log_bytes }
    }
}

impl TaskOperation {
    pub fn get_key(&self) -> &TaskKey {
        match self {
            Self::Change(Change { key, .. }) | Self::PutWebhook { key, .. } => key,
        }
    }

    /// The host generates task ids, so a backend can skip the read for a create unless its insert conflicts.
    pub fn is_create(&self) -> bool {
        matches!(self, Self::Change(Change { transition: Transition::Create { .. }, .. }))
    }

    /// Returns the config that is subject to the limit, in which case [`TaskInputs::other_webhook_count`] is required.
    pub fn get_limited_webhook(&self) -> Option<&Webhook> {
        match self {
            Self::Change(_) => None,
            Self::PutWebhook { webhook, .. } => Some(webhook),
        }
    }

    /// Returns the size of the log entries and checkpoint, in bytes.
    pub fn get_payload_size(&self) -> usize {
        match self {
            Self::Change(change) => change.batch.body.len() + change.checkpoint.as_ref().map_or(0, Vec::len),
            Self::PutWebhook { .. } => 0,
        }
    }

    pub fn decide(&self, inputs: TaskInputs, host_id: i64) -> Decision<'_> {
        // Another owner's task must be indistinguishable from a missing one.
        let current = inputs.record.filter(|record| record.key == *self.get_key());
        match self {
            Self::Change(change) => decide_change(change, current, host_id),
            Self::PutWebhook { webhook, .. } => decide_put_webhook(webhook, current, inputs.other_webhook_count),
        }
    }
}

fn decide_change(change: &Change, current: Option<TaskRecord>, host_id: i64) -> Decision<'_> {
    let previous = current.as_ref().map(PreviousTask::from);
    let record = match change.apply(current, host_id) {
        CommitResult::Committed(record) => record,
        CommitResult::Rejected(current) => return Decision::Reject(current),
    };
    let batch = &change.batch;
    let is_inline = previous.is_none() && record.state.is_terminal();
    Decision::Write(TaskWrite {
        previous,
        inline_log: is_inline.then_some(&batch.body),
        segment: (!is_inline && batch.entry_count > 0).then_some(batch),
        // A task that ends in its first commit is never resumed.
        checkpoint: change.checkpoint.as_deref().filter(|_| !is_inline),
        webhook: change.webhook.as_ref(),
        webhook_cursor: if record.has_webhooks { record.seq - batch.entry_count } else { record.seq },
        record,
    })
}

fn decide_put_webhook(webhook: &Webhook, current: Option<TaskRecord>, other_webhook_count: u32) -> Decision<'_> {
    let mut record = match current {
        Some(record) if other_webhook_count < Webhook::MAX_PER_TASK => record,
        current => return Decision::Reject(current),
    };
    // The record of a terminal task is immutable, and no event will follow.
    record.has_webhooks |= !record.state.is_terminal();
    Decision::Write(TaskWrite {
        previous: Some(PreviousTask::from(&record)),
        inline_log: None,
        segment: None,
        checkpoint: None,
        webhook: Some(webhook),
        webhook_cursor: record.seq,
        record,
    })
}

impl From<Decision<'_>> for CommitResult {
    fn from(decision: Decision<'_>) -> Self {
        match decision {
            Decision::Write(write) => Self::Committed(write.record),
            Decision::Reject(current) => Self::Rejected(current),
        }
    }
}

/// Interprets the result of a [`TaskOperation::PutWebhook`].
pub fn to_put_webhook_result(result: &CommitResult) -> PutWebhookResult {
    match result {
        CommitResult::Committed(_) => PutWebhookResult::Stored,
        CommitResult::Rejected(Some(_)) => PutWebhookResult::LimitExceeded,
        CommitResult::Rejected(None) => PutWebhookResult::TaskNotFound,
    }
}

#[cfg(test)]
mod tests;
