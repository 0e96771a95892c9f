//! One turn of a remote agent: its event stream, with polling as the fallback.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use backon::{BackoffBuilder as _, ExponentialBackoff, ExponentialBuilder};
use futures::StreamExt as _;
use warren_host_a2a::{
    AccumulatedTask, Artifact, ArtifactChunk, Id, Message, RemoteTask, RemoteTaskEvent, TaskAccumulator, TaskStatus,
    client::{ClientRequest, decode_event},
};
use warren_host_config::{ConfigDuration, Size};

use super::{
    bindings::reply::{MAX_OUTPUT_BYTES, Reply, ReplyStream},
    transport::Transport,
};
use crate::{
    error::{Code, Error, Result},
    json_api::build_invalid_response_error,
};

const INITIAL_POLL_INTERVAL: Duration = Duration::from_millis(100);
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(2);
/// Consecutive failed polls that are tolerated: about ten seconds, which lets the agent restart.
const MAX_FAILED_POLLS: u32 = 8;

/// Dropping it closes the stream. The remote task keeps running unless it is canceled.
pub struct RemoteTurn {
    transport: Arc<Transport>,
    /// `None` once the stream has ended.
    replies: Option<ReplyStream>,
    received_bytes: usize,
    accumulator: TaskAccumulator,
    /// The number of artifacts that the agent has sent without an id.
    unnamed_artifact_count: usize,
    /// Whether to poll a task that is still active when the stream ends.
    polls_until_done: bool,
    poll_backoff: ExponentialBackoff,
    /// The delay before the next poll. It advances only after it has elapsed, so a canceled wait does not lengthen it.
    poll_interval: Duration,
    failed_poll_count: u32,
    /// The longest time for which a polled task may stay unchanged.
    idle_timeout: Duration,
    last_change_at: Instant,
    /// The estimated size of the artifacts in the last poll. A change counts as activity.
    polled_artifact_bytes: usize,
    has_ended: bool,
}

impl RemoteTurn {
    pub(super) fn new(
        transport: Arc<Transport>,
        replies: ReplyStream,
        message: &Message,
        polls_until_done: bool,
        idle_timeout: Duration,
    ) -> Self {
        let mut poll_backoff = ExponentialBuilder::new()
            .with_min_delay(INITIAL_POLL_INTERVAL)
            .with_max_delay(MAX_POLL_INTERVAL)
            .without_max_times()
            .build();
        Self {
            transport,
            replies: Some(replies),
            received_bytes: 0,
            accumulator: TaskAccumulator::new(message.task_id.clone(), message.context_id.clone().unwrap_or_default()),
            unnamed_artifact_count: 0,
            polls_until_done,
            poll_interval: poll_backoff.next().unwrap_or(MAX_POLL_INTERVAL),
            poll_backoff,
            failed_poll_count: 0,
            idle_timeout,
            last_change_at: Instant::now(),
            polled_artifact_bytes: 0,
            has_ended: false,
        }
    }

    /// For a new task, `None` until the first event.
    pub fn task_id(&self) -> Option<&Id> {
        self.accumulator.task_id()
    }

    /// Returns the next event, or `None` once the turn has ended. If the stream fails or has an unreadable event, the
    /// task is polled, and each status change is returned as a snapshot. This method is cancel-safe.
    pub async fn next_event(&mut self) -> Result<Option<RemoteTaskEvent>> {
        while !self.has_ended {
            let event = match &mut self.replies {
                Some(replies) => {
                    let reply = replies.next().await;
                    self.handle_reply(reply)?
                }
                None => self.poll_task().await?.map(RemoteTaskEvent::Task),
            };
            if let Some(event) = event {
                return Ok(Some(self.apply_event(event)));
            }
        }
        Ok(None)
    }

    /// Waits for the turn to end.
    pub async fn finish(mut self) -> Result<AccumulatedTask> {
        while self.next_event().await?.is_some() {}
        self.accumulator.finish().ok_or_else(|| build_invalid_response_error("it has no task status"))
    }

    fn handle_reply(&mut self, reply: Option<Result<Reply>>) -> Result<Option<RemoteTaskEvent>> {
        let result = match reply {
            Some(Ok(Reply::Result(json))) => self.decode_reply(&json),
            Some(Ok(Reply::Error(error))) => return Err(error),
            Some(Err(error)) => Err(error),
            None => {
                self.replies = None;
                let status = self.accumulator.status();
                self.has_ended = status.is_some_and(|status| !self.polls_until_done || !status.state.is_active());
                return Ok(None);
            }
        };
        let can_poll = self.task_id().is_some() && self.accumulator.status().is_some();
        match result {
            Err(error) if error.code == Code::Unavailable && can_poll => {
                self.replies = None;
                self.has_ended = !self.polls_until_done;
                Ok(None)
            }
            result => result,
        }
    }

    fn decode_reply(&mut self, json: &str) -> Result<Option<RemoteTaskEvent>> {
        let mut event = decode_event(self.transport.dialect(), json)?;
        self.received_bytes += json.len().max(event.as_ref().map_or(0, estimate_event_size));
        if self.received_bytes > MAX_OUTPUT_BYTES {
            let limit = Size(MAX_OUTPUT_BYTES as u64);
            return Err(
                Code::Limit.with_message(format_args!("the remote agent's output exceeds the limit of {limit}"))
            );
        }
        if let Some(RemoteTaskEvent::ArtifactUpdate { chunk, .. }) = &mut event {
            self.assign_artifact_id(chunk);
        }
        Ok(event)
    }

    /// A chunk without an id starts a new artifact or, with `append`, continues the last one that had no id.
    fn assign_artifact_id(&mut self, chunk: &mut ArtifactChunk) {
        if chunk.artifact.artifact_id.is_empty() {
            if !chunk.append || self.unnamed_artifact_count == 0 {
                self.unnamed_artifact_count += 1;
            }
            chunk.artifact.artifact_id = RemoteTask::format_artifact_id(self.unnamed_artifact_count - 1);
        }
    }

    /// Waits for the poll interval, fetches the task, and returns it if its status has changed.
    async fn poll_task(&mut self) -> Result<Option<RemoteTask>> {
        let Some(task_id) = self.task_id().cloned() else {
            return Err(build_invalid_response_error("it ended without a message, a final status or a task id"));
        };
        if self.last_change_at.elapsed() > self.idle_timeout {
            return Err(self.build_idle_error());
        }
        tokio::time::sleep(self.poll_interval).await;
        self.poll_interval = self.poll_backoff.next().unwrap_or(MAX_POLL_INTERVAL);
        let task = match self.transport.request_task(ClientRequest::GetTask { task_id: &task_id }).await {
            Err(error) if error.code == Code::Unavailable && self.failed_poll_count < MAX_FAILED_POLLS => {
                self.failed_poll_count += 1;
                return Ok(None);
            }
            result => result?,
        };
        self.failed_poll_count = 0;
        self.has_ended = !task.status.state.is_active();
        let artifact_bytes = task.artifacts.iter().map(Artifact::estimate_size).sum();
        if std::mem::replace(&mut self.polled_artifact_bytes, artifact_bytes) != artifact_bytes {
            self.last_change_at = Instant::now();
        }
        let is_unchanged = self.accumulator.status().is_some_and(|previous| is_same_status(previous, &task.status));
        Ok((self.has_ended || !is_unchanged).then_some(task))
    }

    fn build_idle_error(&self) -> Error {
        let timeout = ConfigDuration(self.idle_timeout);
        Code::Timeout.with_message(format_args!("the remote agent's task did not change for {timeout}"))
    }

    fn apply_event(&mut self, event: RemoteTaskEvent) -> RemoteTaskEvent {
        self.last_change_at = Instant::now();
        self.has_ended |= match &event {
            // The stream of a follow-up message may start with the task still interrupted, so only a terminal snapshot
            // ends the turn.
            RemoteTaskEvent::Task(task) => task.status.state.is_terminal(),
            RemoteTaskEvent::Message(_) => true,
            RemoteTaskEvent::StatusUpdate { status, .. } => !status.state.is_active(),
            RemoteTaskEvent::ArtifactUpdate { .. } => false,
        };
        self.accumulator.apply_event(event.clone());
        event
    }
}

/// Ignores the message id and the timestamp, which the decoder generates if they are absent.
fn is_same_status(left: &TaskStatus, right: &TaskStatus) -> bool {
    left.state == right.state
        && left.message.as_ref().map(|message| &message.parts) == right.message.as_ref().map(|message| &message.parts)
}

fn estimate_event_size(event: &RemoteTaskEvent) -> usize {
    let estimate_status_size = |status: &TaskStatus| status.message.as_ref().map_or(0, Message::estimate_size);
    match event {
        RemoteTaskEvent::Task(task) => {
            estimate_status_size(&task.status) + task.artifacts.iter().map(Artifact::estimate_size).sum::<usize>()
        }
        RemoteTaskEvent::Message(message) => message.estimate_size(),
        RemoteTaskEvent::StatusUpdate { status, .. } => estimate_status_size(status),
        RemoteTaskEvent::ArtifactUpdate { chunk, .. } => chunk.artifact.estimate_size(),
    }
}
