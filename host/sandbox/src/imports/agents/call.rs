//! The `call` resource: a delegated turn's unread events, and the report accumulated from them.

use std::{
    collections::VecDeque,
    future::poll_fn,
    task::{Context, Poll, ready},
};

use warren_host_a2a::{ArtifactChunk, Id, State, TaskAccumulator, TaskEvent, TaskStatus};

use crate::{
    bindings::{
        agents::{self, Report, TaskState, Update},
        types::Error,
    },
    delegation::{BytePermit, ChildTurn},
    imports::poll::Operation,
};

pub struct Call {
    pub(super) address: String,
    child: ChildTurn,
    /// Holds only status updates and artifact updates.
    unread_events: VecDeque<(TaskEvent, Option<BytePermit>)>,
    /// Set once the child's channel has closed or delivered an error.
    result: Option<Result<(), Error>>,
    /// A status is applied when it is received. An artifact chunk is applied when it is read, so it is held only once.
    accumulator: TaskAccumulator,
    /// The permits of the chunks in `accumulator`.
    artifact_permits: Vec<BytePermit>,
}

impl Call {
    pub(super) fn new(address: &str, child: ChildTurn) -> Self {
        let mut accumulator = TaskAccumulator::default();
        accumulator.set_status(TaskStatus::now(State::Submitted, None));
        Self {
            address: address.trim().into(),
            child,
            unread_events: VecDeque::new(),
            result: None,
            accumulator,
            artifact_permits: Vec::new(),
        }
    }

    fn poll_receive(&mut self, context: &mut Context<'_>) -> Poll<()> {
        match ready!(self.child.events.poll_recv(context)) {
            None => self.result = Some(Ok(())),
            Some(Err(error)) => self.result = Some(Err(error)),
            Some(Ok((event @ TaskEvent::ArtifactUpdate { .. }, permit))) => {
                self.unread_events.push_back((event, Some(permit)));
            }
            Some(Ok((event, permit))) => {
                self.accumulator.apply_event(event);
                self.enqueue_current_status(Some(permit));
            }
        }
        Poll::Ready(())
    }

    fn enqueue_current_status(&mut self, permit: Option<BytePermit>) {
        if let Some(status) = self.accumulator.status().cloned() {
            // The guest's update has no ids.
            let event = TaskEvent::StatusUpdate { task_id: Id::default(), context_id: Id::default(), status };
            self.unread_events.push_back((event, permit));
        }
    }

    pub(super) async fn next_update(&mut self) -> Result<Option<Update>, Error> {
        poll_fn(|context| self.poll_ready(context)).await;
        match self.unread_events.pop_front() {
            Some((TaskEvent::StatusUpdate { status, .. }, _)) => Ok(Some(Update::Status(status.into()))),
            Some((TaskEvent::ArtifactUpdate { task_id, context_id, chunk }, permit)) => {
                let event: TaskEvent = TaskEvent::ArtifactUpdate { task_id, context_id, chunk: chunk.clone() };
                self.accumulator.apply_event(event);
                self.artifact_permits.extend(permit);
                let ArtifactChunk { artifact, append, last_chunk } = chunk;
                Ok(Some(Update::Artifact(agents::Chunk { artifact: artifact.into(), append, last_chunk })))
            }
            _ => self.result.clone().transpose().map(|_| None),
        }
    }

    pub(super) async fn wait_for_report(&mut self) -> Result<Report, Error> {
        while self.next_update().await?.is_some() {}
        // Cloned, since the guest may call `wait` again.
        let task = self.accumulator.clone().finish().expect("`Call::new` sets a status");
        Ok(Report {
            task_id: task.task_id.as_deref().map(Into::into),
            context_id: String::from(&*task.context_id),
            status: task.status.into(),
            artifacts: task.artifacts.into_iter().map(Into::into).collect(),
        })
    }

    /// Cancels the turn and waits for it to end. Returns the task's id if the turn had already ended in an interrupted
    /// state, since the task must then be canceled separately.
    pub(super) async fn cancel_and_wait(&mut self) -> Result<Option<Id>, Error> {
        self.child.cancellation.cancel();
        while self.result.is_none() {
            poll_fn(|context| self.poll_receive(context)).await;
        }
        self.result.clone().transpose()?;
        let is_interrupted = self.accumulator.status().is_some_and(|status| status.state.is_interrupted());
        Ok(self.accumulator.task_id().filter(|_| is_interrupted).cloned())
    }

    pub(super) fn mark_canceled(&mut self) {
        self.accumulator.set_status(TaskStatus::now(State::Canceled, None));
        self.enqueue_current_status(None);
    }
}

impl Operation for Call {
    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<()> {
        while self.unread_events.is_empty() && self.result.is_none() {
            ready!(self.poll_receive(context));
        }
        Poll::Ready(())
    }
}

impl From<TaskStatus> for agents::Status {
    fn from(TaskStatus { state, message, .. }: TaskStatus) -> Self {
        let state = match state {
            State::Submitted => TaskState::Submitted,
            State::Working => TaskState::Working,
            State::InputRequired => TaskState::InputRequired,
            State::AuthRequired => TaskState::AuthRequired,
            State::Completed => TaskState::Completed,
            State::Failed => TaskState::Failed,
            State::Canceled => TaskState::Canceled,
            State::Rejected => TaskState::Rejected,
        };
        Self { state, message: message.map(Into::into) }
    }
}
