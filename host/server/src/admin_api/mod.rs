//! The messages of the admin API (docs/admin-api.md), shared by the server and the CLI.
//!
//! Their JSON field names are a released interface.

mod agents;
mod deployments;
mod error;
mod grants;
mod logs;
mod query;
mod state;
mod tasks;
mod tenants;
mod usage;

pub use agents::{AgentDeployment, AgentLimits, AgentReport, DeploymentSource};
pub use deployments::{DeploymentEntry, DeploymentHistory, DeploymentResult};
pub use error::{ErrorResponse, ErrorStatus};
pub use grants::Ungranted;
pub use logs::{LogLine, LogPage};
pub use query::{
    AdminQuery, EmptyQuery, ErasureQuery, LogQuery, RollbackQuery, StateQuery, TaskQuery, TenantQuery, TimelineQuery,
    UsageQuery,
};
pub use state::{ErasureReport, StateDeletion, StateEntry, StatePage};
pub use tasks::{TaskDetail, TaskPage, TaskSummary, Timeline, TimelineEntry};
pub use tenants::{HostInfo, OidcSummary, Overview, Problem, Role, TenantLoad, TenantQuota, TenantReport};
pub use usage::{StorageRow, UsageReport, UsageRow};
