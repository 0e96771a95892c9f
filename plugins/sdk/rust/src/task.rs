use std::time::Duration;

use serde::{Serialize, de::DeserializeOwned};

use crate::error::{HostError, Result};
use crate::host::task;
use crate::services::system::to_milliseconds;
use crate::types::content::{Artifact, Message, Reply};

/// The task that this turn works on. Output is committed, then sent to clients, in order.
pub struct Task(());

/// How [`Task::emit`] joins an artifact to what came before.
#[derive(Clone, Copy, Debug, Default)]
pub struct Chunk<'a> {
    /// Adds the parts to the artifact with this id, which must exist.
    pub append: bool,
    /// Tells clients that no more will be appended.
    pub last: bool,
    /// Saved in the same write as the chunk, so a restarted turn neither repeats nor skips it.
    pub checkpoint: Option<&'a [u8]>,
}

impl Task {
    pub(crate) fn current() -> Self {
        Self(())
    }

    pub fn id(&self) -> String {
        task::id()
    }

    pub fn context_id(&self) -> String {
        task::context_id()
    }

    /// The id of the skill that the task was routed to.
    pub fn skill(&self) -> String {
        task::skill()
    }

    pub fn tenant(&self) -> String {
        task::tenant()
    }

    /// Who is calling, or none for an anonymous caller.
    pub fn caller(&self) -> Option<String> {
        task::caller()
    }

    pub fn scopes(&self) -> Vec<String> {
        task::scopes()
    }

    /// The `metadata` of the request that carried this turn's message.
    pub fn request_metadata<T: DeserializeOwned>(&self) -> serde_json::Result<Option<T>> {
        task::request_metadata().map(|json| serde_json::from_str(&json)).transpose()
    }

    /// The media types that the client accepts; empty if it named none.
    pub fn accepted_output_modes(&self) -> Vec<String> {
        task::accepted_output_modes()
    }

    /// URIs of this agent's extensions that the client activated.
    pub fn active_extensions(&self) -> Vec<String> {
        task::active_extensions()
    }

    /// How many times this turn has been restarted after a crash.
    pub fn restarts(&self) -> u32 {
        task::restarts()
    }

    /// The conversation so far, oldest first, this turn's message included; at most the newest `limit`.
    pub fn history(&self, limit: Option<u32>) -> Result<Vec<Message>, HostError> {
        task::history(limit)
    }

    /// The artifacts so far, with their chunks joined.
    pub fn artifacts(&self) -> Result<Vec<Artifact>, HostError> {
        task::artifacts()
    }

    /// The next message that the client sent while this turn was running, waiting up to `wait` for one.
    pub fn receive(&self, timeout: Duration) -> Result<Option<Message>, HostError> {
        task::receive(to_milliseconds(timeout))
    }

    /// Reports that the task is working.
    pub fn working(&self) -> Result<(), HostError> {
        task::working(None)
    }

    /// Reports that the task is working, with a message for the client.
    pub fn progress(&self, progress: impl Into<Reply>) -> Result<(), HostError> {
        task::working(Some(&progress.into()))
    }

    /// Adds a whole artifact, or replaces the one with its id, and returns the id.
    pub fn artifact(&self, artifact: impl Into<Artifact>) -> Result<String, HostError> {
        self.emit(artifact, Chunk { last: true, ..Chunk::default() })
    }

    /// Starts an artifact that is written in chunks.
    pub fn stream(&self) -> Stream<'_> {
        Stream { task: self, id: None }
    }

    /// Starts a text artifact that is written in deltas, such as a model's tokens.
    pub fn stream_text(&self) -> TextStream<'_> {
        TextStream { task: self, id: String::new(), name: None, text: String::new() }
    }

    /// Adds an artifact or one chunk of it, and returns its id.
    pub fn emit(&self, artifact: impl Into<Artifact>, chunk: Chunk<'_>) -> Result<String, HostError> {
        task::emit(&artifact.into(), chunk.append, chunk.last, chunk.checkpoint)
    }

    /// Replaces the saved state, which later turns, restarts and the cancel handler can read.
    pub fn checkpoint(&self, state: &[u8]) -> Result<(), HostError> {
        task::checkpoint(state)
    }

    pub fn saved(&self) -> Option<Vec<u8>> {
        task::saved()
    }

    /// As [`Self::checkpoint`], in JSON.
    pub fn save(&self, state: &impl Serialize) -> Result<()> {
        Ok(self.checkpoint(&serde_json::to_vec(state)?)?)
    }

    /// As [`Self::saved`], from JSON.
    pub fn load<T: DeserializeOwned>(&self) -> serde_json::Result<Option<T>> {
        self.saved().map(|state| serde_json::from_slice(&state)).transpose()
    }

    /// Waits until the task, its output and its checkpoint are durable. Call it before a side effect that must not be repeated.
    pub fn flush(&self) -> Result<(), HostError> {
        task::flush()
    }
}

/// One artifact, sent in chunks. The first chunk gives it its id and name.
pub struct Stream<'a> {
    task: &'a Task,
    id: Option<String>,
}

impl Stream<'_> {
    pub fn write(&mut self, chunk: impl Into<Artifact>) -> Result<(), HostError> {
        self.id = Some(self.emit_chunk(chunk.into(), false)?);
        Ok(())
    }

    /// Writes the last chunk and returns the artifact's id.
    pub fn finish(mut self, chunk: impl Into<Artifact>) -> Result<String, HostError> {
        self.emit_chunk(chunk.into(), true)
    }

    fn emit_chunk(&mut self, mut chunk: Artifact, last: bool) -> Result<String, HostError> {
        if let Some(id) = &self.id {
            chunk.id.clone_from(id);
        }
        self.task.emit(chunk, Chunk { append: self.id.is_some(), last, checkpoint: None })
    }
}

/// One text artifact, sent as draft chunks that [`Self::finish`] replaces with a single part. Many clients put a separator
/// between parts, or keep only the last chunk.
pub struct TextStream<'a> {
    task: &'a Task,
    id: String,
    name: Option<String>,
    text: String,
}

impl TextStream<'_> {
    /// Sets the artifact's id. Without one the host chooses.
    pub fn id(self, id: impl Into<String>) -> Self {
        Self { id: id.into(), ..self }
    }

    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    pub fn write(&mut self, delta: &str) -> Result<(), HostError> {
        let artifact = Artifact { metadata: Some(r#"{"warren":{"draft":true}}"#.into()), ..self.build_artifact(delta) };
        self.id = self.task.emit(artifact, Chunk { append: !self.text.is_empty(), ..Chunk::default() })?;
        self.text.push_str(delta);
        Ok(())
    }

    /// Replaces the draft with the whole text and returns the artifact's id.
    pub fn finish(self) -> Result<String, HostError> {
        self.task.artifact(self.build_artifact(&self.text))
    }

    fn build_artifact(&self, text: &str) -> Artifact {
        Artifact { id: self.id.clone(), name: self.name.clone(), ..text.into() }
    }
}
