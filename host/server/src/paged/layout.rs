//! The layout of an encoded task: a sequence of literal bytes and ranges of its encoded pages.

use std::{
    collections::{HashMap, VecDeque},
    ops::Range,
    sync::Arc,
};

use warren_host_a2a::{self as a2a, Error, ErrorKind, Id, Task, TaskAccumulator, TaskStatus};

use super::{
    format::{Field, TaskFormat},
    page::{EncodedEntry, EncodedPage, EncodedRange},
};

/// An artifact's entries in the builder's maps, and its fragments in the layout.
const ARTIFACT_OVERHEAD_BYTES: usize = 384;

#[derive(Clone)]
pub(super) struct Fragment {
    /// `None` for a range of the layout's literals.
    pub page_index: Option<usize>,
    pub range: Range<usize>,
}

#[derive(Default)]
pub(super) struct Layout {
    literals: Vec<u8>,
    fragments: Vec<Fragment>,
    byte_count: usize,
}

impl Layout {
    fn from_literal(bytes: &[u8]) -> Self {
        let mut layout = Self::default();
        layout.push_literal(bytes);
        layout
    }

    pub fn literals(&self) -> &[u8] {
        &self.literals
    }

    /// No fragment is empty.
    pub fn fragments(&self) -> &[Fragment] {
        &self.fragments
    }

    /// The length of the encoded value.
    pub fn byte_count(&self) -> usize {
        self.byte_count
    }

    pub fn estimate_memory(&self) -> usize {
        self.literals.capacity() + self.fragments.capacity() * size_of::<Fragment>()
    }

    fn push_literal(&mut self, bytes: &[u8]) {
        let start = self.literals.len();
        self.literals.extend_from_slice(bytes);
        self.push_fragment(Fragment { page_index: None, range: start..self.literals.len() });
    }

    fn push_fragment(&mut self, fragment: Fragment) {
        self.byte_count += fragment.range.len();
        append_fragment(&mut self.fragments, fragment);
    }

    /// Pushes list items that each start with a separator, and omits the first separator if `omits_separator` is set.
    fn push_items(&mut self, items: impl IntoIterator<Item = Fragment>, mut omits_separator: bool) {
        for mut item in items {
            item.range.start += usize::from(std::mem::take(&mut omits_separator));
            self.push_fragment(item);
        }
    }
}

/// Merges `fragment` into the last of `fragments` if they are adjacent.
fn append_fragment(fragments: &mut Vec<Fragment>, fragment: Fragment) {
    match fragments.last_mut() {
        _ if fragment.range.is_empty() => {}
        Some(last) if last.page_index == fragment.page_index && last.range.end == fragment.range.start => {
            last.range.end = fragment.range.end;
        }
        _ => fragments.push(fragment),
    }
}

type FragmentResult<T = Fragment> = Result<T, Arc<Error>>;

/// Replays a log as `TaskAccumulator` does, but with ranges in place of messages and parts.
pub(super) struct LayoutBuilder {
    history_length: usize,
    history: VecDeque<FragmentResult>,
    status: Option<TaskStatus>,
    status_message: Option<FragmentResult>,
    /// Merges the artifacts' other fields.
    accumulator: TaskAccumulator,
    parts_by_artifact: HashMap<Id, FragmentResult<Vec<Fragment>>>,
    artifact_memory: usize,
}

impl LayoutBuilder {
    pub fn new(history_length: Option<u32>) -> Self {
        Self {
            history_length: history_length.map_or(usize::MAX, |length| length as usize),
            history: VecDeque::new(),
            status: None,
            status_message: None,
            accumulator: TaskAccumulator::default(),
            parts_by_artifact: HashMap::new(),
            artifact_memory: 0,
        }
    }

    pub fn estimate_memory(&self) -> usize {
        self.artifact_memory + self.history.capacity() * size_of::<FragmentResult>()
    }

    pub fn add_page(&mut self, page_index: usize, page: &EncodedPage) {
        let to_fragment =
            |range: &EncodedRange| range.clone().map(|range| Fragment { page_index: Some(page_index), range });
        for entry in page.entries() {
            match entry {
                EncodedEntry::ClientMessage(range) => {
                    self.history.extend(self.status_message.take());
                    self.history.push_back(to_fragment(range));
                }
                EncodedEntry::Status(status, range) => {
                    self.history.extend(self.status_message.take());
                    self.status = Some(TaskStatus::clone(status));
                    self.status_message = range.as_ref().map(to_fragment);
                }
                EncodedEntry::Chunk(chunk, range) => self.add_chunk(chunk, to_fragment(range)),
            }
            self.history.drain(..self.history.len().saturating_sub(self.history_length));
        }
    }

    fn add_chunk(&mut self, chunk: &a2a::ArtifactChunk, parts: FragmentResult) {
        let artifact = &chunk.artifact;
        let is_appended = chunk.append && self.parts_by_artifact.contains_key(&artifact.artifact_id);
        if is_appended {
            self.artifact_memory += artifact.metadata.as_ref().map_or(0, |metadata| metadata.as_str().len());
        } else {
            self.artifact_memory += ARTIFACT_OVERHEAD_BYTES + artifact.estimate_size();
            self.parts_by_artifact.insert(artifact.artifact_id.clone(), Ok(Vec::new()));
        }
        if let Some(result) = self.parts_by_artifact.get_mut(&artifact.artifact_id) {
            match (result.as_mut(), parts) {
                (Ok(fragments), Ok(fragment)) => {
                    let previous_count = fragments.len();
                    append_fragment(fragments, fragment);
                    self.artifact_memory += (fragments.len() - previous_count) * size_of::<Fragment>();
                }
                (_, Err(error)) => *result = Err(error),
                (Err(_), Ok(_)) => {}
            }
        }
        self.accumulator.add_chunk(chunk.clone());
    }

    /// `task` has no messages or artifacts.
    pub fn finish(mut self, mut task: Task, format: TaskFormat) -> a2a::Result<Layout> {
        let is_json = format.is_json();
        let write_name = |layout: &mut Layout, field: Field, opening: &str| {
            layout.push_literal(format!(",\"{}\":{opening}", field.json_name).as_bytes());
        };
        task.status = self.status.ok_or_else(|| {
            ErrorKind::Internal.with_message(format_args!("the log of task {} has no status entry", task.id))
        })?;
        let (task_template, status_template) = format.create_task_templates(&task)?;
        let mut layout = Layout::from_literal(&task_template.prefix);

        let status_message = self.status_message.transpose().map_err(Arc::unwrap_or_clone)?;
        if is_json {
            write_name(&mut layout, Field::TASK_STATUS, "");
        } else {
            let message_bytes = status_message.as_ref().map_or(0, |message| message.range.len());
            layout.push_literal(&Field::TASK_STATUS.encode_header(status_template.prefix.len() + message_bytes));
        }
        layout.push_literal(&status_template.prefix);
        if let Some(message) = status_message {
            if is_json {
                write_name(&mut layout, Field::STATUS_MESSAGE, "");
            } else {
                layout.push_literal(&[Field::STATUS_MESSAGE.to_key()]);
            }
            layout.push_items([message], true);
        }
        layout.push_literal(&status_template.suffix);

        self.accumulator.set_status(task.status.clone());
        let artifacts = self.accumulator.finish().map(|task| task.artifacts).unwrap_or_default();
        let has_artifacts = !artifacts.is_empty();
        for (index, artifact) in artifacts.into_iter().enumerate() {
            let parts = self.parts_by_artifact.remove(&artifact.artifact_id).transpose();
            let parts = parts.map_err(Arc::unwrap_or_clone)?.unwrap_or_default();
            let template = format.create_artifact_template(&task, artifact)?;
            if !is_json {
                let part_bytes: usize = parts.iter().map(|fragment| fragment.range.len()).sum();
                layout.push_literal(&Field::TASK_ARTIFACTS.encode_header(template.prefix.len() + part_bytes));
            } else if index == 0 {
                write_name(&mut layout, Field::TASK_ARTIFACTS, "[");
            } else {
                layout.push_literal(b",");
            }
            layout.push_literal(&template.prefix);
            layout.push_items(parts, is_json);
            layout.push_literal(&template.suffix);
        }
        if is_json && has_artifacts {
            layout.push_literal(b"]");
        }

        let history: Vec<_> = self.history.into_iter().collect::<Result<_, _>>().map_err(Arc::unwrap_or_clone)?;
        if !is_json {
            layout.push_items(history, false);
        } else if !history.is_empty() {
            write_name(&mut layout, Field::TASK_HISTORY, "[");
            layout.push_items(history, true);
            layout.push_literal(b"]");
        }
        layout.push_literal(&task_template.suffix);
        Ok(layout)
    }
}
