//! The handlers of the admin API (docs/admin-api.md). Its messages are in [`crate::admin_api`].

mod erasure;
mod logs;
mod playground;
mod plugins;
mod query;
mod routes;
mod state;
mod tasks;
mod tenants;
mod unknown_route;
mod usage;

pub(crate) use routes::{AdminServices, create_routes};
