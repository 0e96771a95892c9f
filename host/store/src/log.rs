//! The task log: the encoding of its entries, and the reconstruction of a task from them.

use serde::{Deserialize, Serialize};
use warren_host_a2a::{
    ArtifactChunk, Id, JsonObject, Message, State, Task, TaskAccumulator, TaskEventRef, TaskMetadata, TaskStatus,
    Timestamp,
};

use crate::{
    error::{Result, StoreError},
    task::TaskRecord,
};

/// One entry of a task's log. Its JSON encoding, variant names included, is part of the stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum LogEntry {
    Received(ClientMessage),
    Status(TaskStatus),
    Artifact(ArtifactChunk),
}

/// A client message, with the parameters of its request that a turn needs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClientMessage {
    pub message: Message,
    #[serde(default, skip_serializing_if = "TurnParams::is_empty")]
    pub params: TurnParams,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TurnParams {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<JsonObject>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub accepted_output_modes: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub extensions: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scopes: Vec<String>,
}

impl TurnParams {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl LogEntry {
    pub fn get_message(&self) -> Option<&Message> {
        match self {
            Self::Received(client_message) => Some(&client_message.message),
            Self::Status(status) => status.message.as_ref(),
            Self::Artifact(_) => None,
        }
    }

    pub fn estimate_size(&self) -> usize {
        match self {
            Self::Artifact(chunk) => chunk.artifact.estimate_size(),
            _ => self.get_message().map_or(0, Message::estimate_size),
        }
    }

    /// Returns the event that streams and webhooks receive, or `None` for a client message.
    pub fn to_event<'a>(&'a self, task_id: &'a str, context_id: &'a str) -> Option<TaskEventRef<'a>> {
        match self {
            Self::Received(_) => None,
            Self::Status(status) => Some(TaskEventRef::StatusUpdate { task_id, context_id, status }),
            Self::Artifact(chunk) => Some(TaskEventRef::ArtifactUpdate { task_id, context_id, chunk }),
        }
    }
}

/// The encoded entries of one commit, with the summary that the state machine and the indexes need. Positions within
/// the batch start at 1.
#[derive(Debug, Default)]
pub struct EncodedBatch {
    pub body: Vec<u8>,
    pub entry_count: u64,
    pub has_messages: bool,
    pub has_artifacts: bool,
    pub(crate) first_timestamp: Timestamp,
    pub(crate) last_status: Option<(u64, State, Timestamp)>,
    pub(crate) last_client_message: Option<u64>,
}

impl EncodedBatch {
    pub fn encode(entries: &[LogEntry]) -> Result<Self> {
        let mut batch = Self { entry_count: entries.len() as u64, ..Self::default() };
        if !entries.is_empty() {
            batch.body.reserve(1024);
            serde_json::to_writer(&mut batch.body, entries).map_err(StoreError::corrupt)?;
        }
        for (position, entry) in (1..).zip(entries) {
            batch.has_messages |= entry.get_message().is_some();
            match entry {
                LogEntry::Received(_) => batch.last_client_message = Some(position),
                LogEntry::Artifact(_) => batch.has_artifacts = true,
                LogEntry::Status(status) => {
                    if batch.last_status.replace((position, status.state, status.timestamp)).is_none() {
                        batch.first_timestamp = status.timestamp;
                    }
                }
            }
        }
        Ok(batch)
    }
}

/// The entries of one commit.
#[derive(Clone, Debug)]
pub struct Segment {
    pub task_id: Id,
    pub context_id: Id,
    pub last_seq: u64,
    pub entries: Vec<LogEntry>,
}

impl Segment {
    /// Sets the task id and context id of each message, because they are not stored with it.
    pub fn new(record: &TaskRecord, last_seq: u64, mut entries: Vec<LogEntry>) -> Self {
        for entry in &mut entries {
            if let LogEntry::Received(ClientMessage { message, .. })
            | LogEntry::Status(TaskStatus { message: Some(message), .. }) = entry
            {
                message.task_id = Some(record.key.id.clone());
                message.context_id = Some(record.context_id.clone());
            }
        }
        Self { task_id: record.key.id.clone(), context_id: record.context_id.clone(), last_seq, entries }
    }

    pub fn first_seq(&self) -> u64 {
        self.last_seq + 1 - self.entries.len() as u64
    }

    pub fn iter_with_seq(&self) -> impl Iterator<Item = (u64, &LogEntry)> {
        (self.first_seq()..).zip(&self.entries)
    }
}

#[derive(Debug)]
pub struct RawSegment {
    pub last_seq: u64,
    pub body: Vec<u8>,
}

/// A segment without its body. An inline log is one segment with both flags set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SegmentInfo {
    pub last_seq: u64,
    pub byte_count: u64,
    pub has_messages: bool,
    pub has_artifacts: bool,
}

/// Selects the segments to read. A backend may return more, but none newer than the record that it returns.
#[derive(Clone, Copy, Debug)]
pub enum SegmentSelector {
    RecordOnly,
    /// The segment with the current status; the segments with messages (only the newest `history_length + 1`, if set);
    /// and the segments with artifacts, if `include_artifacts` is set.
    Snapshot {
        history_length: Option<u32>,
        include_artifacts: bool,
    },
    /// As [`Self::Snapshot`] if the record's `log_bytes` is at most `max_log_bytes`, and otherwise no segments.
    SmallSnapshot {
        history_length: Option<u32>,
        include_artifacts: bool,
        max_log_bytes: u64,
    },
    /// Exactly the segments that end after `after_seq` and no later than `last_seq`, whatever their size.
    Range {
        after_seq: u64,
        last_seq: u64,
    },
    /// Consecutive segments, starting with the first that ends after `seq`. The read stops once it reaches
    /// [`Self::MAX_SEGMENTS_PER_READ`] or [`Self::MAX_BYTES_PER_READ`], but returns at least one segment if any exists.
    After {
        seq: u64,
    },
}

impl SegmentSelector {
    pub const ALL: Self = Self::Snapshot { history_length: None, include_artifacts: true };
    pub const MAX_SEGMENTS_PER_READ: usize = 64;
    pub const MAX_BYTES_PER_READ: usize = 1 << 20;
}

/// A record and its selected segments, oldest first, without duplicates.
#[derive(Debug)]
pub struct StoredTask {
    pub record: TaskRecord,
    pub segments: Vec<RawSegment>,
}

impl StoredTask {
    pub fn decode_segments(&self) -> Result<Vec<Segment>> {
        let decode_segment = |raw_segment: &RawSegment| {
            let entries = serde_json::from_slice(&raw_segment.body).map_err(StoreError::corrupt)?;
            Ok(Segment::new(&self.record, raw_segment.last_seq, entries))
        };
        self.segments.iter().map(decode_segment).collect()
    }

    /// Builds the task. The arguments must match those of the [`SegmentSelector::Snapshot`] that was read.
    pub fn to_task(&self, history_length: Option<u32>, include_artifacts: bool) -> Result<Task> {
        let entries = self.decode_segments()?.into_iter().flat_map(|segment| segment.entries);
        self.record.build_task(
            entries.filter(|entry| include_artifacts || !matches!(entry, LogEntry::Artifact(_))),
            history_length,
        )
    }
}

impl TaskRecord {
    pub fn build_task(&self, entries: impl IntoIterator<Item = LogEntry>, history_length: Option<u32>) -> Result<Task> {
        build_task(
            &self.key.id,
            &self.context_id,
            TaskMetadata { warren: self.placement.clone() },
            entries,
            history_length,
        )
    }
}

/// Replays `entries` into the task that clients see, keeping the last `history_length` messages of its history.
pub fn build_task(
    task_id: &Id,
    context_id: &Id,
    metadata: TaskMetadata,
    entries: impl IntoIterator<Item = LogEntry>,
    history_length: Option<u32>,
) -> Result<Task> {
    let mut accumulator = TaskAccumulator::new(Some(task_id.clone()), context_id.clone()).with_history();
    for entry in entries {
        match entry {
            LogEntry::Received(client_message) => accumulator.add_client_message(client_message.message),
            LogEntry::Status(status) => accumulator.set_status(status),
            LogEntry::Artifact(chunk) => accumulator.add_chunk(chunk),
        }
    }
    accumulator
        .into_task(metadata, history_length)
        .ok_or_else(|| StoreError::corrupt(format_args!("the log of task {task_id} has no status entry")))
}

/// Converts a bound on a sequence number or a size to the databases' signed integers.
pub(crate) fn to_sql_bound(bound: u64) -> i64 {
    bound.try_into().unwrap_or(i64::MAX)
}
