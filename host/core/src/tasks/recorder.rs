//! Persists a running task's output, and detects concurrent changes to the task through its fencing token.
//!
//! The first write of a new task is deferred until a client could observe it, so a short task costs a single write.

use std::{mem, sync::Arc, time::Duration};

use tokio::time::{Instant, sleep_until};
use warren_host_a2a::{self as a2a, Id, Message, Placement, State, TaskMetadata, TaskStatus};
use warren_host_sandbox::{StorageReservation, TurnOutcome};
use warren_host_store::{self as store, ClientMessage, LogEntry, SegmentSelector, TaskKey, TaskRecord, Transition};

use crate::{
    shutdown::ShutdownCoordinator,
    tasks::{
        commit::{WriteBatch, WriteResult},
        event_bus::{EventBus, Signal, Subscription},
        event_stream::LogFollower,
        log::TaskLog,
        output_buffer::{LazySnapshot, OutputBuffer, PendingOutput, TaskRequest},
        recorder_state::{
            FlushResult, NewTask, PendingReceive, Phase, RecordError, StartResult, TurnEnd, UnstoredTask,
        },
    },
};

/// A task still running after this delay is stored, so that it can be listed, subscribed to and canceled. Until then
/// its agent can still return a direct reply.
const PERSIST_DELAY: Duration = Duration::from_millis(250);

pub(super) struct RecorderServices {
    pub log: Arc<TaskLog>,
    pub event_bus: Arc<EventBus>,
    pub shutdown: Arc<ShutdownCoordinator>,
}

pub(super) struct TaskRecorder {
    services: RecorderServices,
    key: TaskKey,
    context_id: Id,
    placement: Placement,
    phase: Phase,
    unwritten: WriteBatch,
    /// Covers `unwritten`.
    storage: StorageReservation,
    /// The size of the task's log at the latest known commit.
    log_bytes: u64,
    restart_count: u32,
    fencing_token: u64,
    /// The sequence number of the message that started the current turn.
    turn_seq: u64,
    /// The sequence number of the last client message passed to the guest.
    read_seq: u64,
    /// The sequence number of the newest known client message.
    message_seq: u64,
    pending_receive: Option<PendingReceive>,
    /// The size of the agent's output that has not been metered yet.
    output_bytes: usize,
}

impl TaskRecorder {
    pub fn for_new_task(services: RecorderServices, task: NewTask) -> Self {
        let NewTask { key, context_id, placement, parent_id, message, storage, webhook, is_eager, start_sender } = task;
        let mut entries = Vec::with_capacity(6);
        entries.extend([LogEntry::Received(message), LogEntry::Status(TaskStatus::now(State::Submitted, None))]);
        let phase = Phase::Unstored(UnstoredTask {
            parent_id,
            is_eager: is_eager || webhook.is_some(),
            needs_task: false,
            persist_deadline: Instant::now() + PERSIST_DELAY,
            start_sender,
        });
        let unwritten = WriteBatch { entries, checkpoint: None, webhook };
        Self { unwritten, storage, ..Self::new(services, key, context_id, placement, phase) }
    }

    pub fn for_stored_task(services: RecorderServices, record: &TaskRecord, subscription: Subscription) -> Self {
        let TaskRecord { fencing_token, turn_seq, read_seq, message_seq, restart_count, log_bytes, .. } = *record;
        let phase = Phase::Stored(subscription);
        let base = Self::new(services, record.key.clone(), record.context_id.clone(), record.placement.clone(), phase);
        Self { fencing_token, turn_seq, read_seq, message_seq, restart_count, log_bytes, ..base }
    }

    fn new(services: RecorderServices, key: TaskKey, context_id: Id, placement: Placement, phase: Phase) -> Self {
        Self {
            services,
            key,
            context_id,
            placement,
            phase,
            unwritten: WriteBatch::default(),
            storage: StorageReservation::default(),
            log_bytes: 0,
            restart_count: 0,
            fencing_token: 0,
            turn_seq: 1,
            read_seq: 1,
            message_seq: 1,
            pending_receive: None,
            output_bytes: 0,
        }
    }

    pub fn key(&self) -> &TaskKey {
        &self.key
    }

    pub fn context_id(&self) -> &Id {
        &self.context_id
    }

    pub fn placement(&self) -> &Placement {
        &self.placement
    }

    pub fn restart_count(&self) -> u32 {
        self.restart_count
    }

    pub fn is_stored(&self) -> bool {
        matches!(self.phase, Phase::Stored(_))
    }

    pub fn take_output_bytes(&mut self) -> usize {
        mem::take(&mut self.output_bytes)
    }

    pub async fn record_turn(&mut self, output: &OutputBuffer) -> Result<TurnEnd, RecordError> {
        loop {
            let PendingOutput { entries, checkpoint, storage, needs_task, request, outcome } = output.take_pending();
            self.storage.merge(storage);
            self.output_bytes += entries.iter().map(LogEntry::estimate_size).sum::<usize>();
            self.unwritten.entries.extend(entries);
            self.unwritten.checkpoint = checkpoint.or(self.unwritten.checkpoint.take());
            if let Phase::Unstored(task) = &mut self.phase {
                task.needs_task |= needs_task;
            }
            if let Some(outcome) = outcome {
                return self.finish_turn(outcome).await;
            }
            // Boxed to keep this future small: most turns never reach this line.
            Box::pin(self.flush_and_wait(output, request)).await?;
        }
    }

    /// Flushes the output if it is due, serves the guest's request, and waits for output, a signal or a deadline.
    async fn flush_and_wait(&mut self, output: &OutputBuffer, request: Option<TaskRequest>) -> Result<(), RecordError> {
        let is_flush_due = match &self.phase {
            Phase::Unstored(task) => {
                task.is_eager && task.needs_task
                    || task.persist_deadline <= Instant::now()
                    || matches!(request, Some(TaskRequest::Flush(_)))
            }
            Phase::Stored(_) | Phase::Closed => true,
        };
        if is_flush_due && (!self.unwritten.entries.is_empty() || self.unwritten.checkpoint.is_some()) {
            self.flush_output(true).await?;
        }
        self.serve_request(request).await?;

        let (subscription, persist_deadline) = match &mut self.phase {
            Phase::Unstored(task) => (None, Some(task.persist_deadline)),
            Phase::Stored(subscription) => (Some(subscription), None),
            Phase::Closed => (None, None),
        };
        let receive_deadline = self.pending_receive.as_ref().map(|receive| receive.deadline);
        let next_deadline = persist_deadline.into_iter().chain(receive_deadline).min();
        let signal = tokio::select! {
            biased;
            Some(signal) = async { Some(subscription?.wait_for_signal().await) } => signal,
            () = output.wait_for_change() => return Ok(()),
            Some(()) = async { sleep_until(next_deadline?).await; Some(()) } => return Ok(()),
        };
        match signal {
            Signal::Committed(commit) => self.observe_record(Some(&commit.record)),
            Signal::Invalidated => match self.services.log.find_record(&self.key).await {
                Ok(record) => self.observe_record(record.as_ref()),
                // The next write checks the fencing token in any case.
                Err(_) => Ok(()),
            },
            Signal::Interrupted(_) if self.services.shutdown.is_draining() => Err(RecordError::Superseded),
            Signal::Interrupted(_) => Ok(()),
        }
    }

    /// Send errors are ignored: they mean that the guest has been stopped.
    async fn serve_request(&mut self, request: Option<TaskRequest>) -> a2a::Result<()> {
        match request {
            None => {}
            Some(TaskRequest::Flush(reply)) => drop(reply.send(())),
            Some(TaskRequest::Snapshot { history_limit, include_artifacts, reply }) => {
                drop(reply.send(self.load_snapshot(history_limit, include_artifacts).await));
            }
            Some(TaskRequest::Receive { deadline, reply }) => {
                self.pending_receive = Some(PendingReceive { deadline, reply });
            }
        }
        let has_unread = self.message_seq > self.read_seq;
        if let Some(receive) = self.pending_receive.take_if(|receive| has_unread || receive.deadline <= Instant::now())
        {
            let message = if has_unread { Some(self.read_next_message().await?.message) } else { None };
            drop(receive.reply.send(message));
        }
        Ok(())
    }

    /// Checks the fencing token and tracks new client messages. `record` may be older than one already observed.
    fn observe_record(&mut self, record: Option<&TaskRecord>) -> Result<(), RecordError> {
        let record =
            record.filter(|record| record.fencing_token <= self.fencing_token).ok_or(RecordError::Superseded)?;
        self.message_seq = self.message_seq.max(record.message_seq);
        self.log_bytes = self.log_bytes.max(record.log_bytes);
        Ok(())
    }

    async fn finish_turn(&mut self, outcome: TurnOutcome) -> Result<TurnEnd, RecordError> {
        let (state, message) = match outcome {
            TurnOutcome::Reply(mut message) if matches!(&self.phase, Phase::Unstored(task) if !task.needs_task) => {
                self.output_bytes += message.estimate_size();
                message.context_id = Some(self.context_id.clone());
                self.phase.transition_to(Phase::Closed, Ok(StartResult::Reply(message)));
                return Ok(TurnEnd::Finished);
            }
            TurnOutcome::Reply(message) => (State::Completed, Some(message)),
            TurnOutcome::Status(state, message) => (state, message),
        };
        self.output_bytes += message.as_ref().map_or(0, Message::estimate_size);
        self.unwritten.entries.push(LogEntry::Status(TaskStatus::now(state, message)));
        // A rejected write consumes its checkpoint, so keep a copy if this one can be rejected.
        let checkpoint =
            self.unwritten.checkpoint.as_ref().filter(|_| state.is_interrupted() && self.is_stored()).cloned();
        if let FlushResult::Committed = self.flush_output(false).await? {
            return Ok(TurnEnd::Finished);
        }
        // The answer has already arrived, so the task stays active and the agent's question becomes a progress update.
        if let Some(LogEntry::Status(status)) = self.unwritten.entries.last_mut() {
            status.state = State::Working;
        }
        let next_message = Box::pin(self.read_next_message()).await?;
        self.turn_seq = self.read_seq;
        self.restart_count = 0;
        self.unwritten.checkpoint = checkpoint;
        Box::pin(self.flush_output(true)).await?;
        Ok(TurnEnd::NextTurn(Box::new(next_message)))
    }

    async fn flush_output(&mut self, stays_active: bool) -> Result<FlushResult, RecordError> {
        let RecorderServices { log, event_bus, .. } = &self.services;
        let mut subscriptions = None;
        let transition = if let Phase::Unstored(task) = &self.phase {
            // Subscribe before the write, so that neither the runner nor the client misses a later commit.
            subscriptions =
                stays_active.then(|| (event_bus.subscribe_as_runner(&self.key.id), event_bus.subscribe(&self.key.id)));
            Transition::Create {
                context_id: self.context_id.clone(),
                placement: self.placement.clone(),
                parent_id: task.parent_id.clone(),
            }
        } else {
            Transition::Advance { fencing_token: self.fencing_token, turn_seq: self.turn_seq, read_seq: self.read_seq }
        };
        let commit = match log.write_batch(&self.key, transition, mem::take(&mut self.unwritten)).await? {
            WriteResult::Committed(commit) => commit,
            WriteResult::Rejected(record, entries) => {
                self.observe_record(record.as_deref().filter(|record| record.state.is_active()))?;
                self.unwritten.entries = entries;
                return Ok(FlushResult::UnreadMessage);
            }
        };
        // The encoded entries can be several times as large as their estimate.
        self.storage.commit(commit.record.log_bytes.saturating_sub(self.log_bytes));
        self.log_bytes = commit.record.log_bytes;
        self.fencing_token = commit.record.fencing_token;
        self.message_seq = commit.record.message_seq;
        if let Some((runner_subscription, client_subscription)) = subscriptions {
            let follower = LogFollower::new(log.clone(), self.key.clone(), client_subscription, commit.record.seq);
            self.phase.transition_to(Phase::Stored(runner_subscription), Ok(StartResult::Task(commit, Some(follower))));
        } else if !self.is_stored() {
            self.phase.transition_to(Phase::Closed, Ok(StartResult::Task(commit, None)));
        }
        Ok(FlushResult::Committed)
    }

    /// Reports `error` to every waiting client. Recovery takes the task over once the store is available again.
    pub fn abandon_task(mut self, error: a2a::Error) {
        // Drop the runner subscription first, or the requested scan would skip this task.
        self.phase.transition_to(Phase::Closed, Err(error.clone()));
        self.services.log.request_orphan_scan();
        self.services.event_bus.interrupt(&self.key.id, &error);
    }

    async fn read_next_message(&mut self) -> a2a::Result<ClientMessage> {
        let (seq, message) = self.services.log.read_next_message(&self.key, self.read_seq).await?;
        self.read_seq = seq;
        Ok(message)
    }

    async fn load_snapshot(&self, history_length: Option<u32>, include_artifacts: bool) -> a2a::Result<LazySnapshot> {
        if self.is_stored() {
            let selector = SegmentSelector::Snapshot { history_length, include_artifacts };
            let task = self.services.log.load_task(&self.key, selector).await?;
            return Ok(Box::new(move || task.to_task(history_length, include_artifacts)));
        }
        let entries = self.unwritten.entries.iter();
        let entries = entries.filter(|entry| include_artifacts || !matches!(entry, LogEntry::Artifact(_)));
        let metadata = TaskMetadata { warren: self.placement.clone() };
        let task = store::build_task(&self.key.id, &self.context_id, metadata, entries.cloned(), history_length);
        Ok(Box::new(|| task))
    }
}
