//! Starts a server on SQLite, and sends it raw HTTP/1.1 requests.

use std::{net::SocketAddr, sync::Arc};

use serde::de::DeserializeOwned;
use tempfile::TempDir;
use tokio::{
    io::{AsyncReadExt as _, AsyncWriteExt as _},
    net::TcpStream,
    task::JoinSet,
};
use warren_host_config::{ADMIN_TOKEN_FILE, Config};
use warren_host_core::{
    DelegationService, DeploymentService, EventBus, MaintenanceService, PluginLoader, PushConfigService, Registry,
    ShutdownCoordinator, StoreAdapter, TaskLog, TaskService, TaskServiceDependencies, TurnRunner,
};
use warren_host_outbound::{A2aClient, EgressClient, ModelClient, ToolClient};
use warren_host_sandbox::{Admission, Executor, ImportServices, LogBuffer, Runtime, Scheduler, UsageMeter};
use warren_host_server::{Listener, Server, ServerServices};
use warren_host_store::{Store, sqlite::SqliteStore};

pub struct TestServer {
    pub admin_token: String,
    address: SocketAddr,
    _background_tasks: JoinSet<()>,
    _directory: TempDir,
}

#[derive(Debug)]
pub struct TestResponse {
    pub status: u16,
    pub body: String,
    head: String,
}

impl TestResponse {
    pub fn get_header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    #[track_caller]
    pub fn parse_json<T: DeserializeOwned>(&self) -> T {
        serde_json::from_str(&self.body).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

impl TestServer {
    pub async fn start(config_text: &str) -> anyhow::Result<Self> {
        let directory = TempDir::new()?;
        let config_path = directory.path().join("warren.toml");
        std::fs::write(&config_path, config_text)?;
        let config = Arc::new(Config::load(&config_path)?);
        let store: Arc<dyn Store> = Arc::new(SqliteStore::open(directory.path())?);

        let egress = EgressClient::new()?;
        let models = ModelClient::new(egress.clone());
        let runtime = Runtime::new()?;
        let admission = Admission::new(runtime.slot_count());
        let usage_meter = Arc::new(UsageMeter::default());
        let logs = Arc::new(LogBuffer::default());
        let store_adapter = StoreAdapter::new(store.clone());
        let import_services = ImportServices {
            logs: logs.clone(),
            egress: egress.clone(),
            models: models.clone(),
            tools: ToolClient::new(egress.clone()),
            state: store_adapter.clone(),
            token_usage: store_adapter,
        };
        let executor = Executor::new(runtime.clone(), Scheduler::start()?, import_services);
        let cache_directory = directory.path().join("cache");
        let loader = PluginLoader::new(runtime, executor.clone(), admission.clone(), store.clone(), &cache_directory)?;
        let registry = Registry::new(
            config,
            loader.clone(),
            store.clone(),
            usage_meter.clone(),
            admission.clone(),
            egress.clone(),
        );
        let deployments = DeploymentService::new(registry.clone(), loader.clone(), store.clone());

        let event_bus = EventBus::new();
        let shutdown = ShutdownCoordinator::new(event_bus.clone());
        let log = TaskLog::new(store.clone(), event_bus.clone());
        let delegation =
            DelegationService::new(registry.clone(), A2aClient::new(egress), store.clone(), shutdown.clone());
        let runner = TurnRunner::new(
            loader,
            executor,
            admission.clone(),
            delegation,
            log.clone(),
            event_bus.clone(),
            shutdown.clone(),
        );
        let tasks = TaskService::new(TaskServiceDependencies {
            registry: registry.clone(),
            runner,
            log: log.clone(),
            event_bus: event_bus.clone(),
            shutdown: shutdown.clone(),
            store: store.clone(),
            meter: usage_meter.clone(),
            models,
        });
        let maintenance = MaintenanceService::new(registry.clone(), store.clone(), usage_meter.clone(), event_bus);
        let mut background_tasks = maintenance.start().await?;

        let push_configs = PushConfigService::new(log, store.clone());
        let services = ServerServices {
            registry,
            tasks,
            push_configs,
            deployments,
            shutdown,
            store,
            admission,
            usage_meter,
            logs,
        };
        let listener = Listener::bind("127.0.0.1:0").await?;
        let address = listener.address();
        let server = Server::new(services, address, directory.path())?;
        background_tasks.spawn(listener.serve(server, std::future::pending()));
        let admin_token = std::fs::read_to_string(directory.path().join(ADMIN_TOKEN_FILE))?.trim().into();
        Ok(Self { admin_token, address, _background_tasks: background_tasks, _directory: directory })
    }

    /// `method_and_path` has the form `GET /path`. An empty `token` is no credential.
    pub async fn send_request(&self, method_and_path: &str, token: &str, body: &str) -> TestResponse {
        let request = format!(
            "{method_and_path} HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\na2a-version: 1.0\r\n\
             authorization: Bearer {token}\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        let mut stream = TcpStream::connect(self.address).await.unwrap();
        stream.write_all(request.as_bytes()).await.unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).await.unwrap();
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        TestResponse { status: head.split(' ').nth(1).unwrap().parse().unwrap(), head: head.into(), body: body.into() }
    }
}
