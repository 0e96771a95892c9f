//! The host state of one sandbox. All of its Wasmtime limits are set here.

use std::{collections::HashSet, sync::Arc};

use warren_host_a2a::Id;
use wasmtime::{Engine, ResourceLimiter, Store, UpdateDeadline, component::ResourceTable};
use wasmtime_wasi::{FsPerms, WasiCtx, WasiCtxView, WasiView};

use crate::{
    admission::Permit,
    agent_config::ResolvedAgentConfig,
    fault::Fault,
    files::{Bundle, Volume},
    import_services::ImportServices,
    log_level::LogLevel,
    memory::MemoryAccount,
    native_stack::NativeStack,
    network::{NetworkState, client::OutboundClient},
    stdio::{GuestLog, Stdio},
    turn::{Turn, TurnKind},
};

/// Random bytes are generated without yielding, so the size of one call is bounded.
pub(crate) const MAX_RANDOM_BYTES: u32 = 64 << 10;

/// A guest's handles include borrows and its own resources, which cost the host a few bytes each.
const HANDLES_PER_RESOURCE: usize = 4;

/// The `task` import's record of the turn's output.
#[derive(Default)]
pub struct OutputState {
    pub artifact_ids: HashSet<Id>,
    /// Whether `artifact_ids` includes the artifacts of earlier turns.
    pub has_loaded_artifact_ids: bool,
    pub unflushed_bytes: usize,
    pub max_checkpoint_bytes: usize,
}

pub(crate) struct Guest {
    pub services: Arc<ImportServices>,
    pub turn: Turn,
    pub table: ResourceTable,
    pub output: OutputState,
    pub network: NetworkState,
    /// Created on first use: many guests never call WASI, and seeding its generators takes a tenth of a small turn.
    wasi: Option<Box<WasiCtx>>,
    log: Option<Arc<GuestLog>>,
    output_bytes: usize,
    pub memory: Arc<MemoryAccount>,
    /// The plugin's bundled files.
    pub bundle: Arc<Bundle>,
    /// `/tmp`, created on first use.
    pub temporary_files: Option<Arc<Volume>>,
}

impl Guest {
    pub fn create_store(
        engine: &Engine,
        services: Arc<ImportServices>,
        turn: Turn,
        permit: Permit,
        bundle: Arc<Bundle>,
    ) -> Store<Self> {
        let max_resources = turn.agent_config.limits.resources as usize;
        // Large enough for the guest to echo the largest request.
        let max_bytes_per_call = turn.agent_config.config.server.max_body.as_usize().saturating_add(1 << 20);
        let mut table = ResourceTable::new();
        table.set_max_capacity(max_resources);

        let memory = Arc::new(MemoryAccount::new(turn.agent_config.limits.memory, permit));
        let guest = Self {
            services,
            turn,
            table,
            output: Default::default(),
            network: Default::default(),
            wasi: None,
            log: None,
            output_bytes: 0,
            memory,
            bundle,
            temporary_files: None,
        };
        let mut store = Store::new(engine, guest);
        store.limiter(|guest| guest);
        store.set_max_component_handles(max_resources * HANDLES_PER_RESOURCE);
        store.set_hostcall_fuel(max_bytes_per_call);
        // The deadline has already passed, so the callback first runs on entry to the guest, on the guest's stack.
        store.set_epoch_deadline(0);
        let mut is_first_call = true;
        store.epoch_deadline_callback(move |store| {
            if !std::mem::take(&mut is_first_call) {
                return Ok(UpdateDeadline::Yield(1));
            }
            store.data().memory.set_stack(NativeStack::locate_current());
            Ok(UpdateDeadline::Continue(1))
        });
        store
    }

    pub fn get_log(&mut self) -> &Arc<GuestLog> {
        let Self { services, turn, .. } = self;
        self.log.get_or_insert_with(|| {
            Arc::new(GuestLog::new(services.logs.clone(), turn.agent_config.clone(), turn.task_id.clone()))
        })
    }

    pub fn has_grants(&self) -> bool {
        !matches!(self.turn.kind, TurnKind::Describe)
    }

    pub fn get_outbound_client(&mut self) -> &OutboundClient {
        let services = self.has_grants().then_some(&self.services);
        self.network.outbound.get_or_insert_with(|| OutboundClient::new(services, self.turn.agent_config.clone()))
    }

    /// Counts `bytes` toward `limits.output` and `quota.storage`.
    pub fn charge_output(&mut self, bytes: usize) -> Result<(), Fault> {
        let limit = self.turn.agent_config.limits.output;
        self.output_bytes += bytes;
        if self.output_bytes > limit.as_usize() {
            return Err(Fault::Output(limit));
        }
        match &self.turn.kind {
            TurnKind::Execute { sink, .. } if bytes > 0 => {
                sink.reserve_storage(bytes).map_err(|error| Fault::Storage(error.detail))
            }
            _ => Ok(()),
        }
    }

    fn create_wasi_context(&mut self) -> Box<WasiCtx> {
        let log = self.get_log().clone();
        let mut wasi = WasiCtx::builder();
        wasi.stdout(Stdio::new(log.clone(), LogLevel::Info)).stderr(Stdio::new(log, LogLevel::Warn));
        wasi.max_random_size(MAX_RANDOM_BYTES.into());
        let ResolvedAgentConfig { tenant, agent, config, grants, .. } = &*self.turn.agent_config;
        for (name, value) in &grants.env {
            wasi.env(name, value);
        }
        for (guest_path, host_path) in &grants.folders {
            if let Err(error) = wasi.preopened_dir(config.base_directory.join(host_path), guest_path, FsPerms::ReadOnly)
            {
                tracing::warn!(%tenant, %agent, "cannot open the granted directory {}: {error:#}", host_path.display());
            }
        }
        Box::new(wasi.build())
    }
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let wasi = self.wasi.take().unwrap_or_else(|| self.create_wasi_context());
        WasiCtxView { ctx: self.wasi.insert(wasi), table: &mut self.table }
    }
}

impl ResourceLimiter for Guest {
    fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> wasmtime::Result<bool> {
        self.memory.reserve_bytes(desired.saturating_sub(current) as u64)?;
        Ok(maximum.is_none_or(|maximum| desired <= maximum))
    }

    fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> wasmtime::Result<bool> {
        let to_bytes = |elements: usize| elements.saturating_mul(size_of::<usize>());
        self.memory_growing(to_bytes(current), to_bytes(desired), maximum.map(to_bytes))
    }
}
