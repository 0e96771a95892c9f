//! Runs one export of a plugin in a new sandbox.

use std::{future::poll_fn, pin::pin, sync::Arc, task::Poll};

use tracing::Instrument as _;
use wasmtime::{Store, component::Instance};

use crate::{
    admission::Permit,
    fault::Fault,
    guest::Guest,
    import_services::ImportServices,
    log_level::LogLevel,
    program::Program,
    runtime::Runtime,
    scheduler::Scheduler,
    turn::{Turn, TurnInput, TurnOutcome},
};

pub struct Executor {
    runtime: Arc<Runtime>,
    scheduler: Scheduler,
    services: Arc<ImportServices>,
}

impl Executor {
    pub fn new(runtime: Arc<Runtime>, scheduler: Scheduler, services: ImportServices) -> Arc<Self> {
        Arc::new(Self { runtime, scheduler, services: Arc::new(services) })
    }

    /// Calls the `execute` export. The guest's output goes to the sink in `turn.kind`.
    pub async fn execute_turn(
        &self,
        program: Arc<Program>,
        turn: Turn,
        permit: Permit,
        TurnInput(message): TurnInput,
    ) -> Result<TurnOutcome, Fault> {
        let call_export = async move |mut store: Store<Guest>, program: Arc<Program>, instance| {
            let function = program.get_execute_function(&mut store, &instance)?;
            let (outcome,) = function.call_async(&mut store, (message,)).await?;
            let outcome = TurnOutcome::try_from(outcome).map_err(Fault::InvalidOutput)?;
            store.data_mut().charge_output(outcome.estimate_size())?;
            Ok(outcome)
        };
        self.run_sandbox(program, turn, permit, call_export).await
    }

    /// Calls the `cancel` export for a canceled task.
    pub async fn run_cancel_handler(&self, program: Arc<Program>, turn: Turn, permit: Permit) -> Result<(), Fault> {
        let call_export = async |mut store: Store<Guest>, program: Arc<Program>, instance| {
            program.load_exports(&mut store, &instance)?.warren_agent_agent().call_cancel(store).await
        };
        self.run_sandbox(program, turn, permit, call_export).await
    }

    /// Calls the `describe` export. Returns the unvalidated manifest and the sandbox's initial memory in bytes.
    pub async fn describe_plugin(
        &self,
        program: Arc<Program>,
        turn: Turn,
        permit: Permit,
    ) -> Result<(String, u64), Fault> {
        let call_export = async |mut store: Store<Guest>, program: Arc<Program>, instance| {
            let plugin = program.load_exports(&mut store, &instance)?;
            let initial_memory = store.data().memory.get_used_bytes();
            Ok((plugin.warren_agent_agent().call_describe(&mut store).await?, initial_memory))
        };
        self.run_sandbox(program, turn, permit, call_export).await
    }

    /// Instantiates `program`, runs `call_export` and logs any fault. Dropping the future destroys the sandbox.
    async fn run_sandbox<T, F>(
        &self,
        program: Arc<Program>,
        turn: Turn,
        permit: Permit,
        call_export: impl FnOnce(Store<Guest>, Arc<Program>, Instance) -> F + Send + 'static,
    ) -> Result<T, Fault>
    where
        T: Send + 'static,
        F: Future<Output = wasmtime::Result<T>> + Send,
    {
        let agent_config = turn.agent_config.clone();
        let task_id = turn.task_id.clone();
        let Turn { deadline, timeout, .. } = turn;
        let runtime = self.runtime.clone();
        let services = self.services.clone();
        let sandbox = async move {
            let _epoch_guard = runtime.acquire_epoch_guard();
            let mut store = Guest::create_store(runtime.engine(), services, turn, permit, program.bundle.clone());
            let memory = store.data().memory.clone();
            let mut call = pin!(async move {
                let instance = program.instantiate(&mut store).await?;
                call_export(store, program, instance).await
            });
            poll_fn(|context| {
                let poll_result = call.as_mut().poll(context);
                if poll_result.is_pending()
                    && let Err(fault) = memory.charge_stack()
                {
                    return Poll::Ready(Err(fault.into()));
                }
                poll_result
            })
            .await
        };
        let scheduled = self.scheduler.run_sandbox(agent_config.clone(), Box::pin(sandbox.in_current_span()));
        let error = match tokio::time::timeout_at(deadline, scheduled).await {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) => error,
            Err(_) => Fault::Timeout(timeout).into(),
        };
        let (fault, report) = Fault::from_error_with_report(&error);
        self.services.logs.write_line(&agent_config, &task_id, LogLevel::Error, &report);
        Err(fault)
    }
}
