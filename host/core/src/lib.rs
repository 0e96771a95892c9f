//! The catalog of agents, deployments, routing, and the A2A operations on tasks.
//!
//! Each service receives its dependencies in its constructor and exposes none of them. The binary wires them.

mod auth;
mod caller;
mod delegation;
mod deployment;
mod maintenance;
mod push;
mod readiness;
mod registry;
mod request_context;
mod routing;
mod shutdown;
mod store_adapter;
mod supervisor;
mod tasks;

pub use auth::record_authentication_failure;
pub use caller::Caller;
pub use delegation::{context::DelegationContext, factory::DelegatorFactory, service::DelegationService};
pub use deployment::{
    error::DeploymentError,
    service::{DeploymentOutcome, DeploymentRecord, DeploymentService},
    upload_limiter::UploadPermit,
};
pub use maintenance::MaintenanceService;
pub use push::{config_service::PushConfigService, dispatcher::PushDispatcher};
pub use readiness::get_unready_reason;
pub use registry::{
    catalog::{Agent, Catalog, LoadProblem, Tenant},
    load_error::LoadError,
    loader::PluginLoader,
    paths::Paths,
    plugin_id::PluginId,
    plugin_version::PluginVersion,
    service::Registry,
    watcher::DirectoryWatcher,
};
pub use request_context::RequestContext;
pub use routing::{
    explain::{RankedSkill, RerankExplanation, RouteExplanation},
    lexical::{SkillField, TermScore},
    models::RoutingModels,
    query::RouteQuery,
    route::{RankingMethod, Route, RoutingRule},
    router::Router,
};
pub use shutdown::ShutdownCoordinator;
pub use store_adapter::StoreAdapter;
pub use supervisor::supervise;
pub use tasks::{
    buffers::{BufferCapacities, ResponseBudget},
    event_bus::EventBus,
    event_stream::{EventBatch, EventStream},
    intake::SendResponse,
    log::TaskLog,
    page_reader::LogPage,
    pagination::{decode_page_token, encode_page_token},
    recovery::RecoveryService,
    runner::TurnRunner,
    service::{TaskService, TaskServiceDependencies},
    snapshot::{PagedTask, SendSnapshot, TaskListing, TaskSelection, TaskSnapshot},
};
