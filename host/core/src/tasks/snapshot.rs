//! The state of a task at one point of its log: in memory if it is small, and otherwise a list of pages in the store.

use warren_host_a2a::{self as a2a, Message, SendResult, State, Task};
use warren_host_budget::Permit;
use warren_host_store::{Segment, SegmentSelector, StoredTask, TaskRecord};

use crate::tasks::{
    buffers::ResponseBudget,
    page_reader::{LogPage, PageReader},
};

/// The parts of a task that a client requested.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TaskSelection {
    pub history_length: Option<u32>,
    pub include_artifacts: bool,
}

impl TaskSelection {
    pub(super) fn with_artifacts(history_length: Option<u32>) -> Self {
        Self { history_length, include_artifacts: true }
    }

    /// Selects the segments of a small task, and only the record of a large one.
    pub(super) fn to_selector(self) -> SegmentSelector {
        self.to_selector_within(ResponseBudget::MAX_INLINE_BYTES as u64)
    }

    pub(super) fn to_selector_within(self, max_log_bytes: u64) -> SegmentSelector {
        let Self { history_length, include_artifacts } = self;
        SegmentSelector::SmallSnapshot { history_length, include_artifacts, max_log_bytes }
    }
}

#[allow(clippy::large_enum_variant, reason = "the large variant is the common one")]
pub enum TaskSnapshot {
    Loaded(Task),
    Paged(Box<PagedTask>),
}

impl TaskSnapshot {
    /// `stored_task` was read with a selector from `selection`.
    pub(super) async fn from_stored(
        reader: PageReader,
        stored_task: StoredTask,
        selection: TaskSelection,
    ) -> a2a::Result<Self> {
        if stored_task.segments.is_empty() {
            return Self::from_record(reader, stored_task.record, selection).await;
        }
        Ok(Self::Loaded(stored_task.to_task(selection.history_length, selection.include_artifacts)?))
    }

    pub(super) async fn from_record(
        reader: PageReader,
        record: TaskRecord,
        selection: TaskSelection,
    ) -> a2a::Result<Self> {
        let pages = Box::pin(select_pages(&reader, &record, selection)).await?;
        Ok(Self::Paged(Box::new(PagedTask { reader, record, selection, pages })))
    }

    pub fn get_state(&self) -> State {
        match self {
            Self::Loaded(task) => task.status.state,
            Self::Paged(task) => task.record.state,
        }
    }

    /// Returns the whole task in memory, whatever its size.
    pub async fn load(self) -> a2a::Result<Task> {
        match self {
            Self::Loaded(task) => Ok(task),
            Self::Paged(task) => Box::pin(task.load()).await,
        }
    }
}

/// The result of a send, and the first event of a stream.
#[allow(clippy::large_enum_variant, reason = "the large variant is the common one")]
pub enum SendSnapshot {
    Task(TaskSnapshot),
    Reply(Message),
}

impl SendSnapshot {
    pub async fn load(self) -> a2a::Result<SendResult> {
        match self {
            Self::Task(snapshot) => snapshot.load().await.map(SendResult::Task),
            Self::Reply(message) => Ok(SendResult::Message(message)),
        }
    }
}

/// One page of `ListTasks`.
pub struct TaskListing {
    pub tasks: Vec<TaskSnapshot>,
    pub next_page_token: String,
    pub page_size: u32,
    pub total_size: u64,
}

/// A task whose entries stay in the store. The log is append-only, so its pages do not change.
pub struct PagedTask {
    reader: PageReader,
    record: TaskRecord,
    selection: TaskSelection,
    pages: Vec<LogPage>,
}

impl PagedTask {
    pub fn record(&self) -> &TaskRecord {
        &self.record
    }

    pub fn selection(&self) -> TaskSelection {
        self.selection
    }

    pub fn budget(&self) -> &ResponseBudget {
        self.reader.budget()
    }

    /// Oldest first. Replaying them gives the selected parts of the task, and possibly more history.
    pub fn pages(&self) -> &[LogPage] {
        &self.pages
    }

    pub(super) fn count_bytes(&self) -> u64 {
        self.pages.iter().map(|page| page.byte_count).sum()
    }

    /// Reads `page`, and decodes and converts it off the I/O threads. `convert` gets the permit for the page's memory.
    pub async fn convert_page<T: Send + 'static>(
        &self,
        page: LogPage,
        convert: impl FnOnce(Vec<Segment>, Permit) -> T + Send + 'static,
    ) -> a2a::Result<T> {
        let (stored_task, permit) = self.reader.read_page(&self.record.key, page).await?;
        let decode_and_convert = move || {
            let segments = stored_task.decode_segments()?;
            drop(stored_task);
            Ok(convert(segments, permit))
        };
        self.budget().run_blocking(decode_and_convert).await?
    }

    async fn load(self) -> a2a::Result<Task> {
        let mut entries = Vec::new();
        for &page in &self.pages {
            let segments = self.convert_page(page, |segments, _| segments).await?;
            entries.extend(segments.into_iter().flat_map(|segment| segment.entries));
        }
        let budget = self.budget().clone();
        let build_task = move || {
            let mut task = self.record.build_task(entries, self.selection.history_length)?;
            if !self.selection.include_artifacts {
                task.artifacts.clear();
            }
            Ok(task)
        };
        budget.run_blocking(build_task).await?
    }
}

/// A page, and the reasons to read it.
struct CandidatePage {
    page: LogPage,
    message_segment_count: u64,
    /// It has the current status, or artifacts that were requested.
    is_required: bool,
}

async fn select_pages(reader: &PageReader, record: &TaskRecord, selection: TaskSelection) -> a2a::Result<Vec<LogPage>> {
    let mut candidates = Vec::<CandidatePage>::new();
    let mut after_seq = 0;
    while after_seq < record.seq {
        let segments = reader.list_segments(&record.key, after_seq).await?;
        if segments.is_empty() {
            // Retention deleted the task after its record was read.
            return Err(a2a::ErrorKind::TaskNotFound.into());
        }
        for segment in &segments {
            let page = LogPage::new(after_seq, segment);
            after_seq = segment.last_seq;
            let has_status = page.after_seq < record.status_seq && record.status_seq <= page.last_seq;
            let is_required = has_status || segment.has_artifacts && selection.include_artifacts;
            // A segment with neither messages nor artifacts is tiny, and skipping it would split a page.
            if page.last_seq > record.seq || segment.has_artifacts && !segment.has_messages && !is_required {
                continue;
            }
            let message_segment_count = u64::from(segment.has_messages);
            if let Some(last) = candidates.last_mut()
                && last.page.try_extend(page)
            {
                last.message_segment_count += message_segment_count;
                last.is_required |= is_required;
            } else {
                candidates.push(CandidatePage { page, message_segment_count, is_required });
            }
        }
    }
    // One more than the history, because the newest message may belong to the current status.
    let mut remaining_count = selection.history_length.map_or(u64::MAX, |length| u64::from(length) + 1);
    let mut pages = Vec::new();
    for candidate in candidates.iter().rev() {
        if candidate.is_required || remaining_count > 0 && candidate.message_segment_count > 0 {
            pages.push(candidate.page);
            remaining_count = remaining_count.saturating_sub(candidate.message_segment_count);
        }
    }
    pages.reverse();
    Ok(pages)
}
