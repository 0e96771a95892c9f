//! The composition root: the only module that constructs the host's services and passes each its dependencies.

use std::{fs::DirBuilder, net::SocketAddr, os::unix::fs::DirBuilderExt as _, path::Path, sync::Arc};

use anyhow::Context as _;
use tokio::task::JoinSet;
use warren_host_config::Config;
use warren_host_core::{
    DelegationService, DeploymentService, DirectoryWatcher, EventBus, MaintenanceService, Paths, PluginLoader,
    PushConfigService, PushDispatcher, RecoveryService, Registry, ShutdownCoordinator, StoreAdapter, TaskLog,
    TaskService, TaskServiceDependencies, TurnRunner,
};
use warren_host_outbound::{A2aClient, EgressClient, ModelClient, ToolClient};
use warren_host_sandbox::{Admission, Executor, ImportServices, LogBuffer, Runtime, Scheduler, UsageMeter};
use warren_host_server::{Server, ServerServices};
use warren_host_store::{Store, postgres, sqlite::SqliteStore};

/// The services that load and run plugins. `inspect`, `route` and `test` need only these.
pub struct PluginServices {
    pub store: Arc<dyn Store>,
    pub registry: Arc<Registry>,
    pub loader: Arc<PluginLoader>,
    pub executor: Arc<Executor>,
    pub admission: Arc<Admission>,
    pub logs: Arc<LogBuffer>,
    pub models: ModelClient,
    pub egress: EgressClient,
    usage_meter: Arc<UsageMeter>,
}

/// A started host. Its background loops run until it is stopped or dropped.
pub struct Host {
    pub server: Arc<Server>,
    pub shutdown: Arc<ShutdownCoordinator>,
    maintenance: Arc<MaintenanceService>,
    store: Arc<dyn Store>,
    background_tasks: JoinSet<()>,
}

impl PluginServices {
    /// Opens the store and creates the services, with no plugin loaded.
    pub async fn open(config: Arc<Config>, data_directory: &Path, cache_directory: &Path) -> anyhow::Result<Self> {
        let store = open_store(data_directory, &config).await?;
        let egress = EgressClient::new()?;
        let models = ModelClient::new(egress.clone());
        let logs = Arc::<LogBuffer>::default();
        let usage_meter = Arc::<UsageMeter>::default();
        let store_adapter = StoreAdapter::new(store.clone());
        let import_services = ImportServices {
            logs: logs.clone(),
            egress: egress.clone(),
            models: models.clone(),
            tools: ToolClient::new(egress.clone()),
            state: store_adapter.clone(),
            token_usage: store_adapter,
        };
        let runtime = Runtime::new()?;
        let admission = Admission::new(runtime.slot_count());
        let executor = Executor::new(runtime.clone(), Scheduler::start()?, import_services);
        let loader = PluginLoader::new(runtime, executor.clone(), admission.clone(), store.clone(), cache_directory)?;
        let registry = Registry::new(
            config,
            loader.clone(),
            store.clone(),
            usage_meter.clone(),
            admission.clone(),
            egress.clone(),
        );
        Ok(Self { store, registry, loader, executor, admission, logs, models, egress, usage_meter })
    }

    /// Loads the plugins in `paths.plugins` and builds the first catalog. Running the watcher applies later changes.
    pub async fn load_directory(&self, paths: Paths) -> anyhow::Result<DirectoryWatcher> {
        DirectoryWatcher::start(self.registry.clone(), self.loader.clone(), self.store.clone(), paths).await
    }
}

impl Host {
    /// `address` is the listener's bound address.
    pub async fn start(services: PluginServices, paths: Paths, address: SocketAddr) -> anyhow::Result<Self> {
        let watcher = services.load_directory(paths.clone()).await?;
        let PluginServices { store, registry, loader, executor, admission, logs, models, egress, usage_meter } =
            services;

        let event_bus = EventBus::new();
        let shutdown = ShutdownCoordinator::new(event_bus.clone());
        let task_log = TaskLog::new(store.clone(), event_bus.clone());
        let delegation =
            DelegationService::new(registry.clone(), A2aClient::new(egress.clone()), store.clone(), shutdown.clone());
        let runner = TurnRunner::new(
            loader.clone(),
            executor,
            admission.clone(),
            delegation.clone(),
            task_log.clone(),
            event_bus.clone(),
            shutdown.clone(),
        );
        let tasks = TaskService::new(TaskServiceDependencies {
            registry: registry.clone(),
            runner: runner.clone(),
            log: task_log.clone(),
            event_bus: event_bus.clone(),
            shutdown: shutdown.clone(),
            store: store.clone(),
            meter: usage_meter.clone(),
            models,
        });
        delegation.set_task_service(&tasks);

        let server_services = ServerServices {
            registry: registry.clone(),
            tasks,
            push_configs: PushConfigService::new(task_log.clone(), store.clone()),
            deployments: DeploymentService::new(registry.clone(), loader, store.clone()),
            shutdown: shutdown.clone(),
            store: store.clone(),
            admission,
            usage_meter: usage_meter.clone(),
            logs,
        };
        // This validates the config, so it precedes taking the lease and recovering tasks.
        let server = Server::new(server_services, address, &paths.data)?;

        let maintenance = MaintenanceService::new(registry.clone(), store.clone(), usage_meter, event_bus.clone());
        let recovery = RecoveryService::new(
            registry.clone(),
            runner,
            task_log.clone(),
            event_bus,
            store.clone(),
            shutdown.clone(),
        );
        let mut background_tasks = maintenance.start().await?;
        background_tasks.spawn(recovery.run());
        background_tasks.spawn(PushDispatcher::new(registry, task_log, store.clone(), egress).run());
        background_tasks.spawn(watcher.run());
        Ok(Self { server, shutdown, maintenance, store, background_tasks })
    }

    /// Stops the background loops, saves the usage counters and closes the store.
    pub async fn stop(mut self) {
        self.background_tasks.shutdown().await;
        if let Err(error) = self.maintenance.save_usage().await {
            tracing::warn!("cannot save usage counters at shutdown: {error}");
        }
        self.store.close().await;
    }
}

async fn open_store(data_directory: &Path, config: &Config) -> anyhow::Result<Arc<dyn Store>> {
    let create_result = DirBuilder::new().recursive(true).mode(0o700).create(data_directory);
    create_result.with_context(|| {
        format!("cannot create {}; specify another directory with --data", data_directory.display())
    })?;
    match &config.server.store {
        Some(url) => postgres::connect(url.expose()).await,
        None => Ok(Arc::new(SqliteStore::open(data_directory)?)),
    }
}
