//! Produces a large response one buffer at a time, as the client reads it.

use std::{collections::VecDeque, ops::Range, sync::Arc};

use bytes::Bytes;
use futures::{Stream, stream};
use warren_host_a2a::{self as a2a, ErrorKind};
use warren_host_budget::Permit;
use warren_host_core::PagedTask;

use super::{
    format::TaskFormat,
    layout::Layout,
    page::{EncodedPage, SharedPages},
    shared_values::SharedValue,
};
use crate::reserved_bytes::attach_guard;

const CHUNK_BYTES: usize = 256 << 10;

/// hyper takes the next chunk while it still writes the previous one.
pub(super) const BUFFER_BYTES: usize = 2 * CHUNK_BYTES;

pub(super) struct ReservedLayout {
    pub layout: Layout,
    pub _permit: Permit,
}

/// A page that stays in memory between chunks, and its index.
pub(super) type PinnedPage = (usize, SharedValue<EncodedPage>);

pub(super) enum Section {
    Literal(Bytes),
    Task(TaskCursor),
}

impl Section {
    pub fn count_bytes(&self) -> usize {
        match self {
            Self::Literal(bytes) => bytes.len(),
            Self::Task(cursor) => cursor.layout.layout.byte_count(),
        }
    }
}

/// A position in the layout of a task.
pub(super) struct TaskCursor {
    task: Box<PagedTask>,
    layout: SharedValue<ReservedLayout>,
    pinned_page: Option<PinnedPage>,
    fragment_index: usize,
    fragment_offset: usize,
}

/// Copies `source`, a range of a page, to the chunk at `offset`.
struct PageCopy {
    page_index: usize,
    source: Range<usize>,
    offset: usize,
}

impl TaskCursor {
    pub fn new(task: Box<PagedTask>, layout: SharedValue<ReservedLayout>, pinned_page: Option<PinnedPage>) -> Self {
        Self { task, layout, pinned_page, fragment_index: 0, fragment_offset: 0 }
    }

    fn has_ended(&self) -> bool {
        self.fragment_index == self.layout.layout.fragments().len()
    }

    /// Fills `chunk` up to [`CHUNK_BYTES`]. Loads each page at most once, however its artifacts are interleaved.
    async fn fill_chunk(&mut self, chunk: &mut Vec<u8>, pages: &SharedPages, format: TaskFormat) -> a2a::Result<()> {
        let layout = &self.layout.layout;
        let mut copies = Vec::new();
        while let Some(fragment) = layout.fragments().get(self.fragment_index).filter(|_| chunk.len() < CHUNK_BYTES) {
            let start = fragment.range.start + self.fragment_offset;
            let source = start..fragment.range.end.min(start + CHUNK_BYTES - chunk.len());
            self.fragment_offset += source.len();
            if source.end == fragment.range.end {
                (self.fragment_index, self.fragment_offset) = (self.fragment_index + 1, 0);
            }
            match fragment.page_index {
                None => chunk.extend_from_slice(&layout.literals()[source]),
                Some(page_index) => {
                    let offset = chunk.len();
                    chunk.resize(offset + source.len(), 0);
                    copies.push(PageCopy { page_index, source, offset });
                }
            }
        }
        // The pinned page comes first, and the page that the next chunk starts with comes last.
        let pinned_index = self.pinned_page.as_ref().map(|(index, _)| *index);
        let next_index = layout.fragments()[self.fragment_index..].iter().find_map(|fragment| fragment.page_index);
        copies.sort_by_key(|copy| {
            (Some(copy.page_index) != pinned_index, Some(copy.page_index) == next_index, copy.page_index)
        });
        for PageCopy { page_index, source, offset } in copies {
            // Another pinned page is released before this one is loaded.
            let pinned_page = self.pinned_page.take().filter(|(index, _)| *index == page_index);
            let page = match pinned_page {
                Some((_, page)) => page,
                None => pages.load_page(&self.task, page_index, format).await?,
            };
            let bytes = page.bytes().get(source).ok_or_else(|| {
                ErrorKind::Internal.with_message("a page of the task's log changed while the response was being sent")
            })?;
            chunk[offset..offset + bytes.len()].copy_from_slice(bytes);
            self.pinned_page = Some((page_index, page));
        }
        self.pinned_page.take_if(|(index, _)| Some(*index) != next_index);
        Ok(())
    }
}

pub(crate) struct PagedBody {
    sections: VecDeque<Section>,
    remaining_bytes: usize,
    pages: SharedPages,
    format: TaskFormat,
    permit: Arc<Permit>,
}

impl PagedBody {
    /// `permit` covers the literal sections and [`BUFFER_BYTES`].
    pub(super) fn new(sections: VecDeque<Section>, pages: SharedPages, format: TaskFormat, permit: Permit) -> Self {
        let remaining_bytes = sections.iter().map(Section::count_bytes).sum();
        Self { sections, remaining_bytes, pages, format, permit: permit.into() }
    }

    pub fn byte_count(&self) -> usize {
        self.remaining_bytes
    }

    /// An error is the last item, and leaves the body incomplete.
    pub fn into_stream(self) -> impl Stream<Item = a2a::Result<Bytes>> + Send + 'static {
        stream::try_unfold(self, async |mut body| Ok(body.read_chunk().await?.map(|chunk| (chunk, body))))
    }

    async fn read_chunk(&mut self) -> a2a::Result<Option<Bytes>> {
        if self.remaining_bytes == 0 {
            return Ok(None);
        }
        // Copying from a pinned page never waits, so a fast client could otherwise keep this thread for long.
        tokio::task::yield_now().await;
        let mut chunk = Vec::with_capacity(self.remaining_bytes.min(CHUNK_BYTES));
        while let Some(section) = self.sections.front_mut().filter(|_| chunk.len() < CHUNK_BYTES) {
            let has_ended = match section {
                Section::Literal(bytes) => {
                    chunk.extend_from_slice(&bytes.split_to(bytes.len().min(CHUNK_BYTES - chunk.len())));
                    bytes.is_empty()
                }
                Section::Task(cursor) => {
                    cursor.fill_chunk(&mut chunk, &self.pages, self.format).await?;
                    cursor.has_ended()
                }
            };
            if has_ended {
                self.sections.pop_front();
            }
        }
        self.remaining_bytes -= chunk.len();
        Ok(Some(attach_guard(chunk, self.permit.clone())))
    }
}
