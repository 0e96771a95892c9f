//! Builds a webhook's request bodies from its task's log.

use warren_host_a2a::{self as a2a, ErrorKind, TaskEventRef, Version, v03};
use warren_host_store::{Delivery, LogEntry, SegmentSelector, TaskRecord};

use crate::tasks::{commit::INITIAL_ENTRY_COUNT, log::TaskLog};

/// Every 0.3 body is the whole task, so a receiver that lags by more entries gets only state changes and the latest.
const MAX_V03_BACKLOG: u64 = 16;

/// A contiguous range of a task's log.
pub(super) struct PayloadSource {
    record: TaskRecord,
    version: Version,
    first_seq: u64,
    entries: Vec<LogEntry>,
}

impl PayloadSource {
    /// Loads one batch of entries after the delivery's cursor or, for 0.3, the whole log.
    pub async fn load_entries(log: &TaskLog, delivery: &Delivery, record: TaskRecord) -> a2a::Result<Self> {
        let version = delivery.webhook.version;
        let mut cursor = if version == Version::V03 { 0 } else { delivery.delivered_seq };
        let mut entries = Vec::new();
        while cursor < record.seq && (version == Version::V03 || entries.is_empty()) {
            let task = log.load_task(&record.key, SegmentSelector::After { seq: cursor }).await?;
            let segments = task.decode_segments()?;
            let last_segment = segments.last().ok_or_else(|| {
                ErrorKind::Internal.with_message(format_args!("the log has a gap after entry {cursor}"))
            })?;
            cursor = last_segment.last_seq;
            entries.extend(segments.into_iter().flat_map(|segment| segment.entries));
        }
        Ok(Self { first_seq: cursor + 1 - entries.len() as u64, record, version, entries })
    }

    pub fn get_last_seq(&self) -> u64 {
        self.first_seq + self.entries.len() as u64 - 1
    }

    /// Returns the sequence numbers after `delivered_seq` that each need a request.
    pub fn list_pending_seqs(&self, delivered_seq: u64) -> Vec<u64> {
        let events = (self.first_seq..).zip(&self.entries).filter(|(_, entry)| !matches!(entry, LogEntry::Received(_)));
        let last_seq = events.clone().last().map_or(0, |(seq, _)| seq);
        let is_coalescing = self.version == Version::V03 && last_seq > delivered_seq + MAX_V03_BACKLOG;
        let mut state = None;
        let mut is_pending = |seq: u64, entry: &LogEntry| {
            let changes_state =
                matches!(entry, LogEntry::Status(status) if state.replace(status.state) != Some(status.state));
            seq > delivered_seq && (!is_coalescing || changes_state || seq == last_seq)
        };
        events.filter_map(|(seq, entry)| is_pending(seq, entry).then_some(seq)).collect()
    }

    pub fn encode_body(&self, seq: u64) -> a2a::Result<Vec<u8>> {
        let entries = &self.entries[..=(seq - self.first_seq) as usize];
        let build_task = || self.record.build_task(entries.iter().cloned(), None);
        let body = match self.version {
            Version::V03 => serde_json::to_vec(&v03::Wire(&build_task()?)),
            // The initial entries are sent together, as a task.
            Version::V1 if seq == INITIAL_ENTRY_COUNT as u64 => serde_json::to_vec(&TaskEventRef::Task(&build_task()?)),
            Version::V1 => {
                let event =
                    entries.last().and_then(|entry| entry.to_event(&self.record.key.id, &self.record.context_id));
                serde_json::to_vec(&event)
            }
        };
        body.map_err(|error| ErrorKind::Internal.with_message(error))
    }
}
