//! Reads and writes task logs. Every change to a task goes through [`TaskLog::write_batch`]: commit before notify.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use tokio::sync::Notify;
use warren_host_a2a::{self as a2a, ErrorKind, Id};
use warren_host_store::{
    Change, ClientMessage, CommitResult, EncodedBatch, LogEntry, Segment, SegmentSelector, Store, StoredTask, TaskKey,
    TaskRecord, Transition,
};

use crate::{
    request_context::RequestContext,
    tasks::{
        commit::{Commit, WriteBatch, WriteResult},
        event_bus::EventBus,
    },
};

pub struct TaskLog {
    store: Arc<dyn Store>,
    event_bus: Arc<EventBus>,
    /// Set after a failed write, which may have left a task active in the store with no runner.
    is_orphan_scan_requested: AtomicBool,
    /// Notified when this host commits an event for a task that has webhooks.
    webhook_event_committed: Notify,
}

impl TaskLog {
    pub fn new(store: Arc<dyn Store>, event_bus: Arc<EventBus>) -> Arc<Self> {
        Arc::new(Self {
            store,
            event_bus,
            is_orphan_scan_requested: AtomicBool::new(false),
            webhook_event_committed: Notify::new(),
        })
    }

    /// Not cancel safe: if the future is dropped, the change may commit without being published.
    pub(crate) async fn write_batch(
        &self,
        key: &TaskKey,
        transition: Transition,
        batch: WriteBatch,
    ) -> a2a::Result<WriteResult> {
        let WriteBatch { entries, checkpoint, webhook } = batch;
        let is_new_task = matches!(transition, Transition::Create { .. });
        let change =
            Change { key: key.clone(), transition, batch: EncodedBatch::encode(&entries)?, checkpoint, webhook };
        let result = self.store.commit_change(change).await.inspect_err(|_| {
            self.request_orphan_scan();
            self.event_bus.invalidate(&key.id);
        })?;
        let record = match result {
            CommitResult::Committed(record) => record,
            CommitResult::Rejected(record) => return Ok(WriteResult::Rejected(record.map(Box::new), entries)),
        };
        if record.has_webhooks {
            self.webhook_event_committed.notify_one();
        }
        let commit = Arc::new(Commit { segment: Arc::new(Segment::new(&record, record.seq, entries)), record });
        // A task that did not exist has no subscriber that lacks this commit.
        if !is_new_task {
            self.event_bus.publish(&commit);
        }
        Ok(WriteResult::Committed(commit))
    }

    /// The single ownership check, and the first step of every operation on an existing task. A task of another owner,
    /// or of an agent other than the addressed one, is reported as not found.
    pub(crate) async fn load_owned_task(
        &self,
        context: &RequestContext,
        task_id: &Id,
        selector: SegmentSelector,
    ) -> a2a::Result<StoredTask> {
        let task = self.store.load_task(&TaskKey { owner: context.to_owner(), id: task_id.clone() }, selector).await?;
        let is_addressed =
            |task: &StoredTask| context.agent.as_ref().is_none_or(|agent| *agent.name() == task.record.placement.agent);
        task.filter(is_addressed).ok_or_else(|| ErrorKind::TaskNotFound.into())
    }

    /// Loads a task whose ownership has already been checked.
    pub(crate) async fn load_task(&self, key: &TaskKey, selector: SegmentSelector) -> a2a::Result<StoredTask> {
        self.store.load_task(key, selector).await?.ok_or_else(|| ErrorKind::TaskNotFound.into())
    }

    /// Returns `None` if the task no longer exists.
    pub(crate) async fn find_record(&self, key: &TaskKey) -> a2a::Result<Option<TaskRecord>> {
        Ok(self.store.load_task(key, SegmentSelector::RecordOnly).await?.map(|task| task.record))
    }

    pub(crate) async fn load_checkpoint(&self, key: &TaskKey) -> a2a::Result<Option<Vec<u8>>> {
        Ok(self.store.get_checkpoint(key).await?)
    }

    /// Returns the first client message after entry `after_seq`, with its sequence number.
    pub(crate) async fn read_next_message(&self, key: &TaskKey, after_seq: u64) -> a2a::Result<(u64, ClientMessage)> {
        let mut cursor = after_seq;
        loop {
            let segments = self.load_task(key, SegmentSelector::After { seq: cursor }).await?.decode_segments()?;
            let last_segment = segments.last().ok_or_else(|| {
                ErrorKind::Internal.with_message(format_args!("the log has no client message after entry {after_seq}"))
            })?;
            cursor = last_segment.last_seq;
            for segment in segments {
                for (seq, entry) in (segment.first_seq()..).zip(segment.entries) {
                    if let LogEntry::Received(message) = entry
                        && seq > after_seq
                    {
                        return Ok((seq, message));
                    }
                }
            }
        }
    }

    /// Makes the next recovery pass include this host's own tasks.
    pub(crate) fn request_orphan_scan(&self) {
        self.is_orphan_scan_requested.store(true, Ordering::Relaxed);
    }

    pub(crate) fn take_orphan_scan_request(&self) -> bool {
        self.is_orphan_scan_requested.swap(false, Ordering::Relaxed)
    }

    /// Supports one waiter, the push dispatcher.
    pub(crate) async fn wait_for_webhook_event(&self) {
        self.webhook_event_committed.notified().await;
    }
}
