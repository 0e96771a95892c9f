//! A task's event stream: a snapshot, then each later event exactly once and in order.

use std::{collections::VecDeque, ops::Range, sync::Arc};

use warren_host_a2a::{self as a2a, SendResult, TaskEventRef};
use warren_host_budget::Permit;
use warren_host_store::{LogEntry, Segment, SegmentSelector, StoredTask, TaskKey};

use crate::tasks::{
    buffers::ResponseBudget,
    event_bus::{Signal, Subscription},
    log::TaskLog,
    page_reader::PageReader,
    snapshot::{PagedTask, SendSnapshot, TaskSelection, TaskSnapshot},
};

/// The ids and the envelope that each event repeats.
const EVENT_OVERHEAD_BYTES: usize = 256;

/// Consecutive events of a stream.
pub enum EventBatch {
    /// The first event: a task snapshot, or a direct reply, which also ends the stream.
    Initial(Box<SendResult>),
    /// The entries of `segment` that have an index in `indexes`.
    Entries { segment: Arc<Segment>, indexes: Range<usize> },
}

impl EventBatch {
    pub fn iter_events(&self) -> impl Iterator<Item = TaskEventRef<'_>> {
        let (initial_event, log_events) = match self {
            Self::Initial(result) => (Some(result.as_event()), None),
            Self::Entries { segment, indexes } => {
                let entries = segment.entries[indexes.clone()].iter();
                (None, Some(entries.filter_map(|entry| entry.to_event(&segment.task_id, &segment.context_id))))
            }
        };
        initial_event.into_iter().chain(log_events.into_iter().flatten())
    }

    /// The approximate size of the encoded events.
    pub fn estimate_size(&self) -> usize {
        self.iter_events().map(|event| EVENT_OVERHEAD_BYTES + event.estimate_borrowed_size()).sum()
    }
}

/// Ends after an event that makes the task terminal or interrupted. Dropping it does not affect the task.
pub struct EventStream {
    /// The first event, if it is too large for a batch.
    paged_snapshot: Option<Box<PagedTask>>,
    buffered_batches: VecDeque<EventBatch>,
    /// Covers `buffered_batches` if they were read from the store.
    permit: Option<Permit>,
    /// `None` once the final event is buffered.
    follower: Option<LogFollower>,
    reader: PageReader,
}

impl EventStream {
    pub(super) fn new(reader: PageReader, snapshot: SendSnapshot, follower: Option<LogFollower>) -> Self {
        let (initial_result, paged_snapshot) = match snapshot {
            SendSnapshot::Reply(message) => (Some(SendResult::Message(message)), None),
            SendSnapshot::Task(TaskSnapshot::Loaded(task)) => (Some(SendResult::Task(task)), None),
            SendSnapshot::Task(TaskSnapshot::Paged(task)) => (None, Some(task)),
        };
        let buffered_batches = initial_result.map(Box::new).map(EventBatch::Initial).into_iter().collect();
        Self { paged_snapshot, buffered_batches, permit: None, follower, reader }
    }

    /// Accounts for the buffered events, which wait in memory until they can be encoded.
    pub fn reserve_buffered_events(&mut self) -> a2a::Result<()> {
        let byte_count = self.buffered_batches.iter().map(EventBatch::estimate_size).sum();
        if byte_count > ResponseBudget::MAX_UNRESERVED_BYTES {
            self.permit = Some(self.budget().try_reserve_page(byte_count)?);
        }
        Ok(())
    }

    /// Buffers `segment` in batches of bounded size, so that a slow reader holds the encoding of only one.
    pub(super) fn push_segment(&mut self, segment: Arc<Segment>, mut start_index: usize) {
        // A terminal or interrupted status is always the last entry of its commit.
        if matches!(segment.entries.last(), Some(LogEntry::Status(status)) if !status.state.is_active()) {
            self.follower = None;
        }
        let mut batch_bytes = 0;
        for (index, entry) in segment.entries.iter().enumerate().skip(start_index) {
            let entry_bytes = EVENT_OVERHEAD_BYTES + entry.estimate_size();
            if batch_bytes > 0 && batch_bytes + entry_bytes > ResponseBudget::MAX_INLINE_BYTES {
                let indexes = start_index..index;
                self.buffered_batches.push_back(EventBatch::Entries { segment: segment.clone(), indexes });
                (start_index, batch_bytes) = (index, 0);
            }
            batch_bytes += entry_bytes;
        }
        if batch_bytes > 0 {
            let indexes = start_index..segment.entries.len();
            self.buffered_batches.push_back(EventBatch::Entries { segment, indexes });
        }
    }

    pub(super) async fn load_paged_snapshot(&mut self) -> a2a::Result<()> {
        if let Some(paged_task) = self.paged_snapshot.take() {
            let task = TaskSnapshot::Paged(paged_task).load().await?;
            self.buffered_batches.push_front(EventBatch::Initial(Box::new(SendResult::Task(task))));
        }
        Ok(())
    }

    /// Returns the first event if it is a large task. The batches then start with the second event.
    pub fn take_paged_snapshot(&mut self) -> Option<Box<PagedTask>> {
        self.paged_snapshot.take()
    }

    pub fn budget(&self) -> &ResponseBudget {
        self.reader.budget()
    }

    /// Returns the next batch if it is already buffered.
    pub fn try_next(&mut self) -> Option<EventBatch> {
        self.buffered_batches.pop_front()
    }

    /// The batch that [`Self::try_next`] would return.
    pub fn peek_batch(&self) -> Option<&EventBatch> {
        self.buffered_batches.front()
    }

    pub fn has_ended(&self) -> bool {
        self.buffered_batches.is_empty() && self.follower.is_none()
    }

    /// An error is the last item. Cancel safe.
    pub async fn next(&mut self) -> Option<a2a::Result<EventBatch>> {
        while self.buffered_batches.is_empty() {
            self.permit = None;
            match self.follower.as_mut()?.read_next_segments(&self.reader).await {
                Ok((segments, permit)) => {
                    self.permit = permit;
                    for segment in segments {
                        if self.follower.is_some() {
                            self.push_segment(segment, 0);
                        }
                    }
                }
                Err(error) => {
                    self.follower = None;
                    return Some(Err(error));
                }
            }
        }
        self.buffered_batches.pop_front().map(Ok)
    }
}

/// A cursor into a task's log that reads from the event bus, or from the store when it lags.
pub(super) struct LogFollower {
    log: Arc<TaskLog>,
    key: TaskKey,
    subscription: Subscription,
    /// The sequence number of the last entry delivered to the client.
    cursor: u64,
    is_lagging: bool,
}

impl LogFollower {
    /// `subscription` must have been created before the entry at `cursor` was read or written.
    pub fn new(log: Arc<TaskLog>, key: TaskKey, subscription: Subscription, cursor: u64) -> Self {
        Self { log, key, subscription, cursor, is_lagging: false }
    }

    /// Returns the segments after the cursor, which may be none, and their permit if they were read from the store.
    async fn read_next_segments(&mut self, reader: &PageReader) -> a2a::Result<(Vec<Arc<Segment>>, Option<Permit>)> {
        if !self.is_lagging {
            match self.subscription.wait_for_signal().await {
                Signal::Committed(commit) if commit.record.seq <= self.cursor => return Ok((Vec::new(), None)),
                Signal::Committed(commit) if commit.segment.first_seq() == self.cursor + 1 => {
                    self.cursor = commit.record.seq;
                    return Ok((vec![commit.segment.clone()], None));
                }
                Signal::Committed(_) | Signal::Invalidated => self.is_lagging = true,
                Signal::Interrupted(error) => return Err(error),
            }
        }
        // Boxed, so that an idle stream's future stays small.
        Box::pin(self.read_next_page(reader)).await
    }

    async fn read_next_page(&mut self, reader: &PageReader) -> a2a::Result<(Vec<Arc<Segment>>, Option<Permit>)> {
        let page = reader.find_next_page(&self.key, self.cursor).await?;
        let (task, permit) = reader.read_page(&self.key, page).await?;
        let last_seq = task.record.seq;
        let decode_page = move || task.decode_segments().map(|segments| (segments, permit));
        let (segments, permit) = reader.budget().run_sized(page.byte_count as usize, decode_page).await??;
        self.cursor = page.last_seq;
        self.is_lagging = self.cursor < last_seq;
        Ok((segments.into_iter().map(Arc::new).collect(), Some(permit)))
    }

    /// Waits until the task is terminal or interrupted, and returns it as read with `selection`.
    pub async fn wait_until_inactive(mut self, selection: TaskSelection) -> a2a::Result<StoredTask> {
        loop {
            let is_active = match self.subscription.wait_for_signal().await {
                Signal::Committed(commit) => commit.record.seq <= self.cursor || commit.record.state.is_active(),
                Signal::Invalidated => {
                    self.log.load_task(&self.key, SegmentSelector::RecordOnly).await?.record.state.is_active()
                }
                Signal::Interrupted(error) => return Err(error),
            };
            if !is_active {
                let task = self.log.load_task(&self.key, selection.to_selector()).await?;
                // Another message may already have started the next turn.
                if !task.record.state.is_active() {
                    return Ok(task);
                }
            }
        }
    }
}
