//! Prometheus metrics. Label values are constants or the names of tenants and agents, so clients cannot raise their
//! cardinality.

mod host;
mod requests;
mod routes;

pub(crate) use host::HostCollector;
pub(crate) use requests::RequestMetrics;
pub(crate) use routes::create_routes;
