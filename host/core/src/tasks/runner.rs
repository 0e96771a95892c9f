//! Runs a task's turns: each executes in a sandbox while a [`TaskRecorder`] persists its output.

use std::{pin::pin, sync::Arc};

use tokio::time::Instant;
use tracing::{Instrument as _, Span, field::Empty};
use warren_host_a2a::{self as a2a, ErrorKind, State, TaskStatus};
use warren_host_sandbox::{
    Admission, Executor, INITIAL_STACK_BYTES, Priority, Program, RequestParams, ResourceRequest, Ticket, Turn,
    TurnInput, TurnKind, TurnOutcome, Usage,
};
use warren_host_store::{ClientMessage, LogEntry, TaskRecord, TurnParams};

use crate::{
    delegation::{context::DelegationContext, factory::DelegatorFactory},
    registry::{catalog::Agent, loader::PluginLoader},
    shutdown::ShutdownCoordinator,
    tasks::{
        event_bus::{EventBus, Subscription},
        log::TaskLog,
        output_buffer::OutputBuffer,
        recorder::{RecorderServices, TaskRecorder},
        recorder_state::{NewTask, RecordError, TurnEnd},
    },
};

pub struct TurnRunner {
    loader: Arc<PluginLoader>,
    executor: Arc<Executor>,
    admission: Arc<Admission>,
    delegator_factory: Arc<dyn DelegatorFactory>,
    log: Arc<TaskLog>,
    event_bus: Arc<EventBus>,
    shutdown: Arc<ShutdownCoordinator>,
}

/// An agent with its compiled code, and the delegation context of the task that it is about to run.
pub(super) struct LoadedAgent {
    agent: Arc<Agent>,
    program: Arc<Program>,
    delegation: Option<Arc<DelegationContext>>,
}

/// A turn that holds a sandbox permit or is queued for one.
pub(super) struct AdmittedTurn {
    ticket: Ticket,
    input: TurnInput,
    params: RequestParams,
}

impl TurnRunner {
    pub fn new(
        loader: Arc<PluginLoader>,
        executor: Arc<Executor>,
        admission: Arc<Admission>,
        delegator_factory: Arc<dyn DelegatorFactory>,
        log: Arc<TaskLog>,
        event_bus: Arc<EventBus>,
        shutdown: Arc<ShutdownCoordinator>,
    ) -> Arc<Self> {
        Arc::new(Self { loader, executor, admission, delegator_factory, log, event_bus, shutdown })
    }

    pub(super) async fn load_agent(
        &self,
        agent: Arc<Agent>,
        delegation: Option<Arc<DelegationContext>>,
    ) -> a2a::Result<LoadedAgent> {
        let program = self.loader.load_program_for_tenant(&agent.config.tenant, &agent.version).await?;
        Ok(LoadedAgent { agent, program, delegation })
    }

    pub(super) fn admit_turn(
        &self,
        loaded_agent: &LoadedAgent,
        client_message: &ClientMessage,
        priority: Priority,
    ) -> a2a::Result<AdmittedTurn> {
        let ticket = self.request_permit(loaded_agent, client_message.message.estimate_size(), priority)?;
        let TurnParams { metadata, accepted_output_modes, extensions, scopes } = client_message.params.clone();
        let params = RequestParams { metadata, accepted_output_modes, extensions, scopes };
        Ok(AdmittedTurn { ticket, input: TurnInput::from(&client_message.message), params })
    }

    fn request_permit(
        &self,
        loaded_agent: &LoadedAgent,
        input_bytes: usize,
        priority: Priority,
    ) -> a2a::Result<Ticket> {
        let LoadedAgent { agent, program, delegation } = loaded_agent;
        let request = ResourceRequest {
            slot_count: program.slot_count,
            memory_bytes: agent.version.initial_memory + INITIAL_STACK_BYTES,
            input_bytes: input_bytes as u64,
        };
        let priority = if delegation.is_some() { Priority::Delegated } else { priority };
        self.admission.request_permit(&agent.config, request, priority)
    }

    pub(super) fn spawn_new_task(self: &Arc<Self>, loaded_agent: LoadedAgent, task: NewTask, turn: AdmittedTurn) {
        let recorder = TaskRecorder::for_new_task(self.create_recorder_services(), task);
        self.spawn_turn_loop(loaded_agent, recorder, turn);
    }

    /// `record` must result from the write that assigned the task to this host, made after `subscription` was created.
    pub(super) fn spawn_stored_task(
        self: &Arc<Self>,
        loaded_agent: LoadedAgent,
        record: &TaskRecord,
        subscription: Subscription,
        turn: AdmittedTurn,
    ) {
        let recorder = TaskRecorder::for_stored_task(self.create_recorder_services(), record, subscription);
        self.spawn_turn_loop(loaded_agent, recorder, turn);
    }

    fn create_recorder_services(&self) -> RecorderServices {
        RecorderServices { log: self.log.clone(), event_bus: self.event_bus.clone(), shutdown: self.shutdown.clone() }
    }

    fn spawn_turn_loop(self: &Arc<Self>, loaded_agent: LoadedAgent, recorder: TaskRecorder, turn: AdmittedTurn) {
        // Boxed because spawning moves a future several times, and this one is large.
        let turn_loop = Box::pin(self.clone().run_turn_loop(loaded_agent, recorder, turn));
        self.shutdown.spawn_tracked(turn_loop.in_current_span());
    }

    async fn run_turn_loop(
        self: Arc<Self>,
        loaded_agent: LoadedAgent,
        mut recorder: TaskRecorder,
        first_turn: AdmittedTurn,
    ) {
        // Concurrent requests then pass through each stage as a batch, which improves instruction cache locality.
        tokio::task::yield_now().await;
        let agent_config = &loaded_agent.agent.config;
        let mut admitted_turn = Ok(first_turn);
        loop {
            let span = create_turn_span(&recorder);
            let result = pin!(self.run_turn(&loaded_agent, &mut recorder, admitted_turn)).instrument(span).await;
            let output_bytes = recorder.take_output_bytes();
            agent_config.record_usage(Usage { turns: 1, bytes_out: output_bytes as u64, ..Usage::default() });
            match result {
                Ok(TurnEnd::NextTurn(message)) => {
                    admitted_turn = self.admit_turn(&loaded_agent, &message, Priority::Accepted);
                }
                Ok(TurnEnd::Finished) | Err(RecordError::Superseded) => return,
                Err(RecordError::Store(error)) => return recorder.abandon_task(error),
            }
        }
    }

    /// An admission error in `admitted_turn` is recorded as the turn's failure.
    async fn run_turn(
        &self,
        loaded_agent: &LoadedAgent,
        recorder: &mut TaskRecorder,
        admitted_turn: a2a::Result<AdmittedTurn>,
    ) -> Result<TurnEnd, RecordError> {
        let LoadedAgent { agent, program, delegation } = loaded_agent;
        let output = Arc::new(OutputBuffer::new(agent.config.clone()));
        let is_new_task = !recorder.is_stored();
        let checkpoint = if is_new_task { None } else { self.log.load_checkpoint(recorder.key()).await? };
        let timeout = agent.config.limits.turn;
        let own_deadline = Instant::now() + timeout.0;
        let mut turn = Turn {
            // `kind` and `params` are set once the turn has a permit.
            kind: TurnKind::Describe,
            params: RequestParams::default(),
            agent_config: agent.config.clone(),
            task_id: recorder.key().id.clone(),
            caller: recorder.key().owner.caller.clone(),
            context_id: recorder.context_id().clone(),
            skill: recorder.placement().skill.clone(),
            restart_count: recorder.restart_count(),
            checkpoint,
            deadline: delegation.as_ref().map_or(own_deadline, |delegation| delegation.deadline().min(own_deadline)),
            timeout,
        };
        let execution = async {
            let AdmittedTurn { ticket, input, params } = admitted_turn.map_err(|error| error.to_string())?;
            // Intake has just checked the quota for a new task that did not queue.
            let is_storage_checked = is_new_task && matches!(ticket, Ticket::Granted(_));
            let permit = ticket.wait_for_permit(turn.deadline).await;
            let permit =
                permit.ok_or_else(|| format!("no sandbox became free within the turn's {timeout} (limits.turn)"))?;
            if !is_storage_checked {
                agent.config.check_storage_quota().map_err(|error| error.detail)?;
            }
            if is_new_task {
                output.update(|pending| pending.entries.push(LogEntry::Status(TaskStatus::now(State::Working, None))));
            }
            turn.params = params;
            let delegator = self.delegator_factory.create_delegator(&turn, delegation.as_ref());
            turn.kind = TurnKind::Execute { sink: output.clone(), delegator };
            self.executor.execute_turn(program.clone(), turn, permit, input).await.map_err(|fault| fault.to_string())
        };
        let mut recording = pin!(recorder.record_turn(&output));
        // If the recorder returns first, dropping `execution` destroys the sandbox.
        let outcome = tokio::select! {
            biased;
            result = execution => {
                result.unwrap_or_else(|cause| TurnOutcome::with_reason(State::Failed, format!("Failed: {cause}")))
            }
            result = &mut recording => return result,
        };
        let state = if let TurnOutcome::Status(state, _) = outcome { state } else { State::Completed };
        let span = Span::current();
        span.record("state", state.as_label());
        if state == State::Failed {
            span.record("otel.status_code", "ERROR");
            agent.config.record_usage(Usage { failures: 1, ..Usage::default() });
        }
        output.update(|pending| pending.outcome = Some(outcome));
        recording.await
    }

    pub(super) async fn run_cancel_handler(&self, agent: Arc<Agent>, record: &TaskRecord) -> a2a::Result<()> {
        let loaded_agent = self.load_agent(agent, None).await?;
        let ticket = self.request_permit(&loaded_agent, 0, Priority::Accepted)?;
        let LoadedAgent { agent, program, .. } = loaded_agent;
        let permit_timeout = agent.config.limits.turn;
        let permit = ticket.wait_for_permit(Instant::now() + permit_timeout.0).await.ok_or_else(|| {
            ErrorKind::ResourceExhausted
                .with_message(format_args!("no sandbox became free within {permit_timeout} (limits.turn)"))
        })?;
        let mut turn = Turn {
            kind: TurnKind::Cancel { delegator: None },
            params: RequestParams::default(),
            agent_config: agent.config.clone(),
            task_id: record.key.id.clone(),
            caller: record.key.owner.caller.clone(),
            context_id: record.context_id.clone(),
            skill: record.placement.skill.clone(),
            restart_count: 0,
            checkpoint: self.log.load_checkpoint(&record.key).await?,
            deadline: Instant::now() + Turn::CANCEL_TIMEOUT.0,
            timeout: Turn::CANCEL_TIMEOUT,
        };
        turn.kind = TurnKind::Cancel { delegator: self.delegator_factory.create_delegator(&turn, None) };
        // The executor logs a fault, and the task stays canceled regardless of the result.
        let _ = self.executor.run_cancel_handler(program, turn, permit).await;
        Ok(())
    }
}

/// A span is a significant part of a short turn's cost, so one is created only within a traced request.
fn create_turn_span(recorder: &TaskRecorder) -> Span {
    if Span::current().is_none() {
        return Span::none();
    }
    tracing::info_span!(
        "turn",
        tenant = %recorder.key().owner.tenant,
        agent = %recorder.placement().agent,
        skill = &*recorder.placement().skill,
        task = %recorder.key().id,
        state = Empty,
        otel.status_code = Empty,
    )
}
