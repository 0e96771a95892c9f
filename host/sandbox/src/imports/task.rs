//! The `task` import.

use std::time::Duration;

use tokio::time::Instant;
use warren_host_a2a::{Artifact, ArtifactChunk, Id, Message, State, Task, TaskStatus};

use super::result::ImportResult;
use crate::{
    bindings::{
        task,
        types::{self, Error},
    },
    fault::Fault,
    guest::Guest,
    task_sink::TaskSink,
    turn::TurnKind,
};

/// Backpressure: above this much unflushed output the guest waits for a commit, which bounds the host's buffer and the
/// size of a write that other tenants' writes wait for.
const MAX_UNFLUSHED_BYTES: usize = 512 << 10;

impl Guest {
    fn get_sink(&self) -> Result<&dyn TaskSink, Error> {
        match &self.turn.kind {
            TurnKind::Execute { sink, .. } => Ok(&**sink),
            _ => Err(Error::denied("only `execute` can read or change the task")),
        }
    }

    async fn load_snapshot(&mut self, history_limit: Option<u32>, include_artifacts: bool) -> Result<Task, Error> {
        Ok(self.get_sink()?.load_snapshot(history_limit, include_artifacts).await??)
    }

    /// Waits until the task and all preceding output are durable.
    async fn flush_task(&mut self) -> Result<(), Error> {
        self.output.unflushed_bytes = 0;
        Ok(self.get_sink()?.flush_output().await?)
    }

    async fn receive_message(&mut self, deadline: Instant) -> Result<Option<Message>, Error> {
        Ok(self.get_sink()?.receive_message(deadline).await?)
    }

    async fn has_artifact(&mut self, id: &Id) -> Result<bool, Error> {
        if !self.output.artifact_ids.contains(id) && !self.output.has_loaded_artifact_ids {
            let stored_artifacts = self.load_snapshot(Some(0), true).await?.artifacts;
            self.output.artifact_ids.extend(stored_artifacts.into_iter().map(|artifact| artifact.artifact_id));
            self.output.has_loaded_artifact_ids = true;
        }
        Ok(self.output.artifact_ids.contains(id))
    }

    async fn validate_chunk(
        &mut self,
        artifact: types::Artifact,
        append: bool,
        last_chunk: bool,
    ) -> Result<ArtifactChunk, Error> {
        let artifact = Artifact::try_from(artifact).map_err(Error::invalid)?;
        if append && !self.has_artifact(&artifact.artifact_id).await? {
            return Err(Error::not_found("cannot append to an artifact that the task does not have; emit it first"));
        }
        Ok(ArtifactChunk { artifact, append, last_chunk })
    }

    /// Each checkpoint replaces the previous one, so only the largest counts toward `limits.output`.
    fn charge_checkpoint(&mut self, state: &[u8]) -> Result<(), Fault> {
        let growth = state.len().saturating_sub(self.output.max_checkpoint_bytes);
        self.charge_output(growth)?;
        self.output.max_checkpoint_bytes += growth;
        self.turn.checkpoint = Some(state.to_vec());
        Ok(())
    }

    /// Charges an event of `size` bytes and its `checkpoint`, applies backpressure, and returns the sink to write to.
    async fn reserve_output(&mut self, size: usize, checkpoint: Option<&[u8]>) -> ImportResult<&dyn TaskSink> {
        if self.output.unflushed_bytes > MAX_UNFLUSHED_BYTES
            && let Err(error) = self.flush_task().await
        {
            return Ok(Err(error));
        }
        self.charge_output(size)?;
        self.output.unflushed_bytes += size;
        if let Some(checkpoint) = checkpoint {
            self.charge_checkpoint(checkpoint)?;
        }
        Ok(self.get_sink())
    }
}

impl task::Host for Guest {
    fn id(&mut self) -> wasmtime::Result<String> {
        Ok(String::from(&*self.turn.task_id))
    }

    fn context_id(&mut self) -> wasmtime::Result<String> {
        Ok(String::from(&*self.turn.context_id))
    }

    fn skill(&mut self) -> wasmtime::Result<String> {
        Ok(String::from(&*self.turn.skill))
    }

    fn tenant(&mut self) -> wasmtime::Result<String> {
        Ok(String::from(&*self.turn.agent_config.tenant))
    }

    fn caller(&mut self) -> wasmtime::Result<Option<String>> {
        Ok(Some(String::from(&*self.turn.caller)).filter(|caller| !caller.is_empty()))
    }

    fn scopes(&mut self) -> wasmtime::Result<Vec<String>> {
        Ok(self.turn.params.scopes.clone())
    }

    fn request_metadata(&mut self) -> wasmtime::Result<Option<String>> {
        Ok(self.turn.params.metadata.clone().map(Into::into))
    }

    fn accepted_output_modes(&mut self) -> wasmtime::Result<Vec<String>> {
        Ok(self.turn.params.accepted_output_modes.clone())
    }

    fn active_extensions(&mut self) -> wasmtime::Result<Vec<String>> {
        Ok(self.turn.params.extensions.clone())
    }

    fn restarts(&mut self) -> wasmtime::Result<u32> {
        Ok(self.turn.restart_count)
    }

    async fn history(&mut self, limit: Option<u32>) -> ImportResult<Vec<types::Message>> {
        Ok(self.load_snapshot(limit, false).await.map(|task| task.history.into_iter().map(Into::into).collect()))
    }

    async fn artifacts(&mut self) -> ImportResult<Vec<types::Artifact>> {
        Ok(self.load_snapshot(Some(0), true).await.map(|task| task.artifacts.into_iter().map(Into::into).collect()))
    }

    async fn receive(&mut self, wait_ms: u32) -> ImportResult<Option<types::Message>> {
        let deadline = Instant::now() + Duration::from_millis(wait_ms.into());
        Ok(self.receive_message(deadline).await.map(|message| message.map(Into::into)))
    }

    async fn working(&mut self, progress: Option<types::Reply>) -> ImportResult<()> {
        match progress.map(Message::try_from) {
            // The host has already recorded the `working` status.
            None => Ok(self.get_sink().map(TaskSink::require_task)),
            Some(Ok(message)) => {
                let size = message.estimate_size();
                let status = TaskStatus::now(State::Working, Some(message));
                Ok(self.reserve_output(size, None).await?.map(|sink| sink.append_status(status)))
            }
            Some(Err(cause)) => Ok(Err(Error::invalid(cause))),
        }
    }

    async fn emit(
        &mut self,
        artifact: types::Artifact,
        append: bool,
        last_chunk: bool,
        checkpoint: Option<Vec<u8>>,
    ) -> ImportResult<String> {
        let chunk = match self.validate_chunk(artifact, append, last_chunk).await {
            Ok(chunk) => chunk,
            Err(error) => return Ok(Err(error)),
        };
        let id = chunk.artifact.artifact_id.clone();
        if !append {
            self.output.artifact_ids.insert(id.clone());
        }
        let sink = self.reserve_output(chunk.artifact.estimate_size(), checkpoint.as_deref()).await?;
        Ok(sink.map(|sink| sink.append_chunk(chunk, checkpoint)).map(|()| String::from(&*id)))
    }

    fn checkpoint(&mut self, state: Vec<u8>) -> ImportResult<()> {
        self.charge_checkpoint(&state)?;
        Ok(self.get_sink().map(|sink| sink.save_checkpoint(state)))
    }

    fn saved(&mut self) -> wasmtime::Result<Option<Vec<u8>>> {
        Ok(self.turn.checkpoint.clone())
    }

    async fn flush(&mut self) -> ImportResult<()> {
        Ok(self.flush_task().await)
    }
}
