//! Reads a task's log from the store one page at a time, within the tenant's share of memory.

use std::sync::Arc;

use warren_host_a2a::{self as a2a, ErrorKind};
use warren_host_budget::Permit;
use warren_host_store::{SegmentInfo, SegmentSelector, Store, StoredTask, TaskKey};

use crate::tasks::buffers::ResponseBudget;

/// A page is larger only if it is a single segment.
const MAX_PAGE_BYTES: u64 = ResponseBudget::MAX_INLINE_BYTES as u64;

const MAX_SEGMENTS_PER_LISTING: u32 = 2048;

/// Two forms of a page exist at once: stored and decoded, then decoded and encoded.
const PAGE_COPY_COUNT: usize = 2;

/// The consecutive segments that hold the entries after `after_seq`, up to `last_seq`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LogPage {
    pub(super) after_seq: u64,
    pub(super) last_seq: u64,
    pub(super) byte_count: u64,
}

impl LogPage {
    pub(super) fn new(after_seq: u64, segment: &SegmentInfo) -> Self {
        Self { after_seq, last_seq: segment.last_seq, byte_count: segment.byte_count }
    }

    /// Returns false, and changes nothing, if `next` is not adjacent or does not fit.
    pub(super) fn try_extend(&mut self, next: Self) -> bool {
        let can_extend = self.last_seq == next.after_seq && self.byte_count + next.byte_count <= MAX_PAGE_BYTES;
        if can_extend {
            self.last_seq = next.last_seq;
            self.byte_count += next.byte_count;
        }
        can_extend
    }
}

#[derive(Clone)]
pub(super) struct PageReader {
    store: Arc<dyn Store>,
    budget: ResponseBudget,
}

impl PageReader {
    pub fn new(store: Arc<dyn Store>, budget: ResponseBudget) -> Self {
        Self { store, budget }
    }

    pub fn budget(&self) -> &ResponseBudget {
        &self.budget
    }

    pub async fn load_task(&self, key: &TaskKey, selector: SegmentSelector) -> a2a::Result<StoredTask> {
        self.store.load_task(key, selector).await?.ok_or_else(|| ErrorKind::TaskNotFound.into())
    }

    /// Returns the first segments after `after_seq`, without their bodies.
    pub async fn list_segments(&self, key: &TaskKey, after_seq: u64) -> a2a::Result<Vec<SegmentInfo>> {
        Ok(self.store.list_segments(key, after_seq, MAX_SEGMENTS_PER_LISTING).await?)
    }

    /// Returns the page that starts after `after_seq`, which is empty at the end of the log.
    pub async fn find_next_page(&self, key: &TaskKey, after_seq: u64) -> a2a::Result<LogPage> {
        let segments = self.list_segments(key, after_seq).await?;
        let Some((first, others)) = segments.split_first() else {
            return Ok(LogPage { after_seq, last_seq: after_seq, byte_count: 0 });
        };
        let mut page = LogPage::new(after_seq, first);
        for segment in others {
            if !page.try_extend(LogPage::new(page.last_seq, segment)) {
                break;
            }
        }
        Ok(page)
    }

    /// Waits for memory, then reads `page`. The permit covers the page until it has been encoded.
    pub async fn read_page(&self, key: &TaskKey, page: LogPage) -> a2a::Result<(StoredTask, Permit)> {
        let permit = self.budget.reserve_page(PAGE_COPY_COUNT * page.byte_count as usize).await?;
        let selector = SegmentSelector::Range { after_seq: page.after_seq, last_seq: page.last_seq };
        Ok((self.load_task(key, selector).await?, permit))
    }
}
