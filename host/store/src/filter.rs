//! The input and output of a task listing.

use warren_host_a2a::{Id, State, Timestamp};

use crate::log::{SegmentSelector, StoredTask};

/// A query for tasks. An unset field matches every task, so only the admin API may omit `tenant` or `caller`.
#[derive(Clone, Debug)]
pub struct TaskFilter {
    pub tenant: Option<Id>,
    pub caller: Option<Id>,
    pub agent: Option<Id>,
    pub context_id: Option<Id>,
    pub state: Option<State>,
    /// The inclusive lower bound of `updated_at`.
    pub since: Option<Timestamp>,
    /// The `updated_at` and id of the last task of the previous page.
    pub cursor: Option<(Timestamp, Id)>,
    pub limit: u32,
    pub selector: SegmentSelector,
    /// Whether to compute [`StoredTaskPage::total_count`].
    pub include_total: bool,
}

impl TaskFilter {
    /// Bounds the response size when the listed tasks hold large files.
    pub const MAX_PAGE_BYTES: usize = 16 << 20;
    pub const MAX_CHILDREN: u32 = 1000;

    /// Matches every task, and reads the records of the newest `limit`.
    pub fn with_limit(limit: u32) -> Self {
        Self {
            tenant: None,
            caller: None,
            agent: None,
            context_id: None,
            state: None,
            since: None,
            cursor: None,
            limit,
            selector: SegmentSelector::RecordOnly,
            include_total: false,
        }
    }
}

#[derive(Debug)]
pub struct StoredTaskPage {
    pub tasks: Vec<StoredTask>,
    pub has_more: bool,
    /// The number of matching tasks on all pages.
    pub total_count: u64,
}
