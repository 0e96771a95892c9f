//! One page of a task's log, with its messages and parts in the wire format.

use std::{mem, ops::Range, sync::Arc};

use warren_host_a2a::{self as a2a, ArtifactChunk, Error, Task, TaskStatus};
use warren_host_budget::Permit;
use warren_host_core::{LogPage, PagedTask};
use warren_host_store::{LogEntry, Segment, TaskKey};

use super::{
    format::{TaskFormat, create_empty_task},
    shared_values::{SharedValue, SharedValues},
};

/// A range of [`EncodedPage::bytes`]. An encoding error fails only a response that includes the value.
pub(super) type EncodedRange = Result<Range<usize>, Arc<Error>>;

/// A log entry whose message or parts have moved to the page's bytes.
pub(super) enum EncodedEntry {
    ClientMessage(EncodedRange),
    Status(Box<TaskStatus>, Option<EncodedRange>),
    Chunk(Box<ArtifactChunk>, EncodedRange),
}

pub(super) struct EncodedPage {
    bytes: Vec<u8>,
    entries: Vec<EncodedEntry>,
    entry_bytes: usize,
    _permit: Permit,
}

impl EncodedPage {
    fn new(segments: Vec<Segment>, task: &Task, key: &PageKey, mut permit: Permit) -> Self {
        let PageKey { format, include_artifacts, .. } = *key;
        let mut bytes = Vec::new();
        let mut entries = Vec::new();
        let mut entry_bytes = 0;
        for entry in segments.into_iter().flat_map(|segment| segment.entries) {
            let start = bytes.len();
            let to_range = |result: a2a::Result<()>, end: usize| result.map(|()| start..end).map_err(Arc::new);
            entries.push(match entry {
                LogEntry::Received(received) => {
                    let result = format.write_message(task, received.message, &mut bytes);
                    EncodedEntry::ClientMessage(to_range(result, bytes.len()))
                }
                LogEntry::Status(mut status) => {
                    let result = status.message.take().map(|message| format.write_message(task, message, &mut bytes));
                    entry_bytes += size_of::<TaskStatus>();
                    EncodedEntry::Status(Box::new(status), result.map(|result| to_range(result, bytes.len())))
                }
                LogEntry::Artifact(mut chunk) if include_artifacts => {
                    let result = format.write_parts(task, mem::take(&mut chunk.artifact.parts), &mut bytes);
                    entry_bytes += chunk.artifact.estimate_size();
                    EncodedEntry::Chunk(Box::new(chunk), to_range(result, bytes.len()))
                }
                LogEntry::Artifact(_) => continue,
            });
        }
        bytes.shrink_to_fit();
        entry_bytes += size_of_val(entries.as_slice());
        permit.shrink_to((bytes.len() + entry_bytes) as u64);
        Self { bytes, entries, entry_bytes, _permit: permit }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The approximate memory of [`Self::entries`].
    pub fn entry_bytes(&self) -> usize {
        self.entry_bytes
    }

    pub fn entries(&self) -> &[EncodedEntry] {
        &self.entries
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct PageKey {
    task: TaskKey,
    page: LogPage,
    format: TaskFormat,
    include_artifacts: bool,
}

/// The encoded pages that are in use.
#[derive(Clone, Default)]
pub(super) struct SharedPages(Arc<SharedValues<PageKey, EncodedPage>>);

impl SharedPages {
    /// The caller must not hold another page, because this waits for memory.
    pub async fn load_page(
        &self,
        task: &PagedTask,
        page_index: usize,
        format: TaskFormat,
    ) -> a2a::Result<SharedValue<EncodedPage>> {
        let page = task.pages()[page_index];
        let include_artifacts = task.selection().include_artifacts;
        let key = PageKey { task: task.record().key.clone(), page, format, include_artifacts };
        let (encoder_key, empty_task) = (key.clone(), create_empty_task(task.record()));
        let encode_page = move |segments, permit| EncodedPage::new(segments, &empty_task, &encoder_key, permit);
        self.0.get_or_compute(key, task.convert_page(page, encode_page)).await
    }
}
