//! The caller, target and catalog snapshot of one request.

use std::sync::Arc;

use warren_host_a2a::Version;
use warren_host_store::Owner;

use crate::{
    caller::Caller,
    delegation::context::DelegationContext,
    registry::catalog::{Agent, Catalog, Tenant},
};

/// A request that has passed authentication.
#[derive(Clone)]
pub struct RequestContext {
    pub catalog: Arc<Catalog>,
    pub tenant: Arc<Tenant>,
    /// Set when the request addresses one agent.
    pub agent: Option<Arc<Agent>>,
    pub caller: Caller,
    /// The client's protocol version, which also selects the format of its push notifications.
    pub version: Version,
    /// The extension URIs in the request's headers.
    pub extensions: Vec<String>,
    /// Set when the request is a delegation from another task.
    pub delegation: Option<Arc<DelegationContext>>,
}

impl RequestContext {
    pub(crate) fn to_owner(&self) -> Owner {
        Owner { tenant: self.tenant.name.clone(), caller: self.caller.name.clone() }
    }
}
