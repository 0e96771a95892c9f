//! Assembles the response to an operation whose result has a large task.

use std::collections::VecDeque;

use warren_host_a2a::{self as a2a, ErrorKind, TaskPage};
use warren_host_core::{PagedTask, ResponseBudget, TaskListing, TaskSelection, TaskSnapshot};
use warren_host_store::TaskKey;

use super::{
    body::{BUFFER_BYTES, PagedBody, PinnedPage, ReservedLayout, Section, TaskCursor},
    format::{Field, TaskFormat, create_empty_task},
    layout::LayoutBuilder,
    page::SharedPages,
    shared_values::{SharedValue, SharedValues},
};

/// How a binding encodes a result.
pub(crate) struct Envelope {
    pub format: TaskFormat,
    /// The JSON text before and after the result. gRPC has its frame header instead.
    pub prefix: String,
    pub suffix: &'static str,
}

impl Envelope {
    pub fn from_format(format: TaskFormat) -> Self {
        Self { format, prefix: String::new(), suffix: "" }
    }
}

pub(crate) enum Payload {
    Task(Box<PagedTask>),
    SendResult(Box<PagedTask>),
    /// The first event of a stream.
    Event(Box<PagedTask>),
    Listing(TaskListing),
}

#[derive(PartialEq, Eq, Hash)]
struct LayoutKey {
    task: TaskKey,
    seq: u64,
    selection: TaskSelection,
    format: TaskFormat,
}

#[derive(Default)]
pub(crate) struct PagedEncoder {
    layouts: SharedValues<LayoutKey, ReservedLayout>,
    pages: SharedPages,
}

impl PagedEncoder {
    /// Reads every page once, so most errors occur here, before the response has started.
    pub async fn encode_payload(
        &self,
        payload: Payload,
        Envelope { format, prefix, suffix }: Envelope,
        budget: &ResponseBudget,
    ) -> a2a::Result<PagedBody> {
        let loaded_bytes = match &payload {
            Payload::Listing(listing) => listing.tasks.iter().map(estimate_loaded_size).sum(),
            _ => 0,
        };
        let permit = budget.admit_response(BUFFER_BYTES + loaded_bytes, loaded_bytes).await?;
        let is_event = matches!(payload, Payload::Event(_));
        let mut document = match payload {
            Payload::Task(task) => self.encode_task(task, format).await?,
            Payload::SendResult(task) | Payload::Event(task) => {
                let mut document = self.encode_task(task, format).await?;
                match format {
                    TaskFormat::Json => document.wrap(format!("{{\"{}\":", Field::RESULT_TASK.json_name), "}"),
                    TaskFormat::JsonV03 => {}
                    TaskFormat::Protobuf => document.wrap(Field::RESULT_TASK.encode_header(document.count_bytes()), ""),
                }
                document
            }
            Payload::Listing(listing) => self.encode_listing(listing, format).await?,
        };
        if format.is_json() {
            document.wrap(prefix, suffix);
            if is_event {
                document.wrap("data: ", "\n\n");
            }
        } else {
            let length = u32::try_from(document.count_bytes())
                .map_err(|_| ErrorKind::TooLarge.with_message("the response is over gRPC's limit of 4 GiB"))?;
            document.wrap([&[0], &length.to_be_bytes()[..]].concat(), "");
        }
        Ok(PagedBody::new(document.0, self.pages.clone(), format, permit))
    }

    async fn encode_task(&self, task: Box<PagedTask>, format: TaskFormat) -> a2a::Result<Document> {
        // The last page has the status, so it is needed first. It is often the only large one.
        let mut last_page = None;
        let layout = self.get_layout(&task, format, &mut last_page).await?;
        Ok(Document([Section::Task(TaskCursor::new(task, layout, last_page))].into()))
    }

    async fn encode_listing(&self, listing: TaskListing, format: TaskFormat) -> a2a::Result<Document> {
        let TaskListing { tasks, next_page_token, page_size, total_size } = listing;
        let mut document = Document::default();
        for (index, snapshot) in tasks.into_iter().enumerate() {
            let section = match snapshot {
                TaskSnapshot::Loaded(task) => Section::Literal(format.encode_task(task)?.into()),
                TaskSnapshot::Paged(task) => {
                    let layout = self.get_layout(&task, format, &mut None).await?;
                    Section::Task(TaskCursor::new(task, layout, None))
                }
            };
            if !format.is_json() {
                document
                    .0
                    .push_back(Section::Literal(Field::LISTING_TASKS.encode_header(section.count_bytes()).into()));
            } else if index > 0 {
                document.0.push_back(Section::Literal(",".into()));
            }
            document.0.push_back(section);
        }
        let template =
            format.create_listing_template(TaskPage { tasks: Vec::new(), next_page_token, page_size, total_size })?;
        document.wrap(template.prefix, template.suffix);
        Ok(document)
    }

    /// Sets `last_page` if this call computed the layout.
    async fn get_layout(
        &self,
        task: &PagedTask,
        format: TaskFormat,
        last_page: &mut Option<PinnedPage>,
    ) -> a2a::Result<SharedValue<ReservedLayout>> {
        let record = task.record();
        let key = LayoutKey { task: record.key.clone(), seq: record.seq, selection: task.selection(), format };
        self.layouts.get_or_compute(key, self.compute_layout(task, format, last_page)).await
    }

    async fn compute_layout(
        &self,
        task: &PagedTask,
        format: TaskFormat,
        last_page: &mut Option<PinnedPage>,
    ) -> a2a::Result<ReservedLayout> {
        let budget = task.budget();
        let mut permit = budget.try_reserve_body(size_of_val(task.pages()))?;
        let mut builder = LayoutBuilder::new(task.selection().history_length);
        for page_index in 0..task.pages().len() {
            *last_page = None;
            let page = self.pages.load_page(task, page_index, format).await?;
            *last_page = Some((page_index, page.clone()));
            let entry_bytes = page.entry_bytes();
            let add_page = move || {
                builder.add_page(page_index, &page);
                builder
            };
            builder = budget.run_sized(entry_bytes, add_page).await?;
            budget.try_grow_body(&mut permit, builder.estimate_memory())?;
        }
        let empty_task = create_empty_task(task.record());
        let layout = budget.run_sized(builder.estimate_memory(), move || builder.finish(empty_task, format)).await??;
        permit.shrink_to(layout.estimate_memory() as u64);
        Ok(ReservedLayout { layout, _permit: permit })
    }
}

fn estimate_loaded_size(snapshot: &TaskSnapshot) -> usize {
    match snapshot {
        TaskSnapshot::Loaded(task) => task.estimate_size(),
        TaskSnapshot::Paged(_) => 0,
    }
}

#[derive(Default)]
struct Document(VecDeque<Section>);

impl Document {
    fn count_bytes(&self) -> usize {
        self.0.iter().map(Section::count_bytes).sum()
    }

    fn wrap(&mut self, prefix: impl Into<bytes::Bytes>, suffix: impl Into<bytes::Bytes>) {
        self.0.push_front(Section::Literal(prefix.into()));
        self.0.push_back(Section::Literal(suffix.into()));
    }
}
