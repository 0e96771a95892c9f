//! The turn runner's interface to delegation, which itself starts turns.

use std::sync::Arc;

use warren_host_sandbox::{Turn, delegation::Delegator};

use crate::delegation::context::DelegationContext;

pub trait DelegatorFactory: Send + Sync {
    /// `inherited` is set if `turn` belongs to a delegated task. Returns `None` if the agent is granted no agents.
    fn create_delegator(&self, turn: &Turn, inherited: Option<&Arc<DelegationContext>>) -> Option<Box<dyn Delegator>>;
}
