//! Prints a task's events as they arrive: results to standard output, everything else to standard error.

use std::{
    borrow::Cow,
    collections::HashMap,
    fs::File,
    io::{self, IsTerminal as _, Write as _},
    path::{Path, PathBuf},
};

use anyhow::Context as _;
use warren_host_a2a::{Artifact, Content, Id, Message, Part, RemoteTask, RemoteTaskEvent, State, TaskStatus};

use super::printed_parts::PrintedParts;

pub struct TaskPrinter {
    is_json: bool,
    output_directory: Option<PathBuf>,
    /// By artifact ID. Snapshots, replacing chunks and the final status message repeat parts that are already printed.
    printed_artifacts: HashMap<Id, PrintedParts>,
    /// The artifacts that were printed in this turn, in order of their first part.
    turn_artifact_ids: Vec<Id>,
    /// Each artifact's last file part: its `filename`, and the output file if `--save` is set.
    open_files: HashMap<Id, (Option<String>, Option<File>)>,
    /// The most recently printed artifact.
    current_artifact_id: Option<Id>,
    is_mid_line: bool,
}

/// Replaces control characters in untrusted text, to prevent terminal escape sequence injection.
pub fn sanitize_text(text: &str) -> Cow<'_, str> {
    let is_unsafe = |character: char| character.is_control() && !['\n', '\t'].contains(&character);
    if text.contains(is_unsafe) { text.replace('\r', "").replace(is_unsafe, "\u{fffd}").into() } else { text.into() }
}

/// Joins the parts of the status message with newlines.
fn get_status_text(status: &TaskStatus) -> String {
    let parts = status.message.iter().flat_map(|message| &message.parts);
    let texts = parts.filter_map(|part| match &part.content {
        Content::Text(text) | Content::Url(text) => Some(text.as_str()),
        Content::Data(data) => Some(data.as_str()),
        Content::Bytes(_) => None,
    });
    sanitize_text(&Vec::from_iter(texts).join("\n")).into()
}

/// Returns `: MESSAGE` for appending to an error, or an empty string if the status has no message.
pub fn format_failure_reason(status: &TaskStatus) -> String {
    Some(get_status_text(status)).filter(|text| !text.is_empty()).map(|text| format!(": {text}")).unwrap_or_default()
}

impl TaskPrinter {
    pub fn new(is_json: bool, output_directory: Option<PathBuf>) -> anyhow::Result<Self> {
        if let Some(output_directory) = &output_directory {
            std::fs::create_dir_all(output_directory)
                .with_context(|| format!("cannot create {}", output_directory.display()))?;
        }
        Ok(Self {
            is_json,
            output_directory,
            printed_artifacts: HashMap::new(),
            turn_artifact_ids: Vec::new(),
            open_files: HashMap::new(),
            current_artifact_id: None,
            is_mid_line: false,
        })
    }

    pub fn print_event(&mut self, event: &RemoteTaskEvent) -> anyhow::Result<()> {
        match event {
            RemoteTaskEvent::Task(task) => {
                for artifact in &task.artifacts {
                    self.print_artifact(artifact, false)?;
                }
                self.print_progress(&task.status);
            }
            RemoteTaskEvent::ArtifactUpdate { chunk, .. } => self.print_artifact(&chunk.artifact, chunk.append)?,
            RemoteTaskEvent::StatusUpdate { status, .. } => self.print_progress(status),
            RemoteTaskEvent::Message(_) => {}
        }
        Ok(())
    }

    /// `task` is `None` if the agent replied with a message instead of a task.
    pub fn end_turn(
        &mut self,
        status: &TaskStatus,
        task: Option<&RemoteTask>,
        prints_task_id: bool,
    ) -> anyhow::Result<()> {
        self.end_line()?;
        if status.state.is_interrupted() {
            self.print_notice(&get_status_text(status));
        }
        if status.state == State::Completed && !(prints_task_id && task.is_some()) {
            for part in status.message.as_ref().map(|message| self.filter_new_parts(message)).unwrap_or_default() {
                self.print_part(&Id::default(), part, false)?;
                self.end_line()?;
            }
        }
        self.turn_artifact_ids.clear();
        match task {
            Some(task) if self.is_json => writeln!(io::stdout(), "{}", serde_json::to_string(task)?)?,
            None if self.is_json => writeln!(io::stdout(), "{}", serde_json::to_string(&status.message)?)?,
            Some(task) if prints_task_id => writeln!(io::stdout(), "{}", sanitize_text(&task.id))?,
            _ => {}
        }
        Ok(())
    }

    /// Terminates a partial line on standard output, so that the next write to standard error starts a new line.
    pub fn break_line(&mut self) {
        let _ = self.end_line();
    }

    fn print_progress(&mut self, status: &TaskStatus) {
        if status.state.is_active() && !self.is_json {
            self.print_notice(&get_status_text(status));
        }
    }

    fn print_notice(&mut self, text: &str) {
        if !text.is_empty() {
            // In a pipe, the newline would become part of the result.
            if io::stdout().is_terminal() {
                self.break_line();
            }
            eprintln!("{text}");
        }
    }

    /// Returns the parts of a final status message that do not repeat this turn's artifacts, singly or joined.
    fn filter_new_parts<'a>(&self, message: &'a Message) -> Vec<&'a Part> {
        let artifacts = || self.turn_artifact_ids.iter().filter_map(|id| self.printed_artifacts.get(id));
        let is_visible = |character: &char| !character.is_whitespace();
        let message_characters = || message.iter_texts().flat_map(str::chars).filter(is_visible);
        let repeats_text =
            artifacts().flat_map(|printed| printed.text().chars()).filter(is_visible).eq(message_characters())
                || artifacts().any(|printed| printed.text().chars().filter(is_visible).eq(message_characters()));
        let is_repeated = |part: &Part| {
            (repeats_text && part.as_text().is_some()) || artifacts().any(|printed| printed.contains_part(part))
        };
        message.parts.iter().filter(|part| !is_repeated(part)).collect()
    }

    /// Without `append`, `artifact` is complete so far. If it extends what is printed, only the remainder is printed.
    fn print_artifact(&mut self, artifact: &Artifact, append: bool) -> anyhow::Result<()> {
        let id = &artifact.artifact_id;
        let previous = self.printed_artifacts.get(id);
        let remainder = previous.filter(|_| !append).and_then(|printed| printed.strip_printed_prefix(&artifact.parts));
        let is_new = previous.is_none();
        let is_continuation = !is_new && (append || remainder.is_some());
        let parts = remainder.as_deref().unwrap_or(&artifact.parts);
        if parts.is_empty() {
            return Ok(());
        }
        let printed = self.printed_artifacts.entry(id.clone()).or_default();
        if !is_continuation {
            *printed = PrintedParts::default();
        }
        printed.record_parts(parts);
        let is_current = self.current_artifact_id.replace(id.clone()).as_ref() == Some(id);
        if !(is_current && is_continuation) {
            self.end_line()?;
        }
        if is_new || !self.turn_artifact_ids.iter().rev().any(|turn_id| turn_id == id) {
            self.turn_artifact_ids.push(id.clone());
        }
        for (index, part) in parts.iter().enumerate() {
            self.print_part(id, part, is_continuation && index == 0)?;
        }
        Ok(())
    }

    fn print_part(&mut self, artifact_id: &Id, part: &Part, is_continuation: bool) -> anyhow::Result<()> {
        let line = match &part.content {
            Content::Text(text) => return Ok(self.write_text(text)?),
            Content::Bytes(bytes) => return self.save_file(artifact_id, part, bytes, is_continuation),
            Content::Data(data) => data.as_str(),
            Content::Url(url) => url,
        };
        self.end_line()?;
        self.write_text(line)?;
        Ok(self.end_line()?)
    }

    fn save_file(&mut self, artifact_id: &Id, part: &Part, bytes: &[u8], is_continuation: bool) -> anyhow::Result<()> {
        let is_same_file = |(name, _): &(Option<String>, _)| part.filename.is_none() || *name == part.filename;
        if !(is_continuation && self.open_files.get(artifact_id).is_some_and(is_same_file)) {
            let name = sanitize_file_name(part);
            let new_file = self
                .output_directory
                .as_ref()
                .map(|output_directory| create_unique_file(output_directory, &name))
                .transpose()?;
            match &new_file {
                Some((path, _)) => self.print_notice(&format!("Saved {}", path.display())),
                None if self.is_json => {}
                None => self.print_notice(&format!("The agent sent the file {name}; pass --save DIR to save it")),
            }
            self.open_files.insert(artifact_id.clone(), (part.filename.clone(), new_file.map(|(_, file)| file)));
        }
        let file = self.open_files.get_mut(artifact_id).and_then(|(_, file)| file.as_mut());
        file.map_or(Ok(()), |file| file.write_all(bytes)).context("cannot save a file")
    }

    fn write_text(&mut self, text: &str) -> io::Result<()> {
        if self.is_json || text.is_empty() {
            return Ok(());
        }
        self.is_mid_line = !text.ends_with('\n');
        let mut stdout = io::stdout().lock();
        stdout.write_all(if stdout.is_terminal() { sanitize_text(text) } else { text.into() }.as_bytes())?;
        stdout.flush()
    }

    fn end_line(&mut self) -> io::Result<()> {
        if self.is_mid_line { self.write_text("\n") } else { Ok(()) }
    }
}

/// Derives a file name from `part.filename` that allows neither path traversal nor a hidden file.
fn sanitize_file_name(part: &Part) -> String {
    let name = part.filename.as_deref().and_then(|name| name.rsplit(['/', '\\']).next()).unwrap_or_default();
    let name = name[name.ceil_char_boundary(name.len().saturating_sub(200))..].replace(char::is_control, "");
    match name.trim_start_matches(['.', '-', ' ']) {
        "" => {
            let media_type = part.effective_media_type();
            let extensions = mime_guess::get_mime_extensions_str(media_type).unwrap_or_default();
            let preferred_extension =
                extensions.iter().find(|extension| media_type.ends_with(*extension) || **extension == "txt");
            format!("file.{}", preferred_extension.unwrap_or(&"bin"))
        }
        name => name.to_owned(),
    }
}

/// Creates a file, adding a numeric suffix to `name` if it already exists.
fn create_unique_file(output_directory: &Path, name: &str) -> anyhow::Result<(PathBuf, File)> {
    let (stem, extension) = name.split_at(name.rfind('.').unwrap_or(name.len()));
    let mut path = output_directory.join(name);
    let mut suffix = 1;
    loop {
        match File::create_new(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => suffix += 1,
            result => {
                return Ok((path.clone(), result.with_context(|| format!("cannot create {}", path.display()))?));
            }
        }
        path = output_directory.join(format!("{stem}-{suffix}{extension}"));
    }
}
