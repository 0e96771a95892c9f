//! The state that a tree of delegated tasks inherits, and the limits on its depth and size.

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering},
};

use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use warren_host_a2a::Id;
use warren_host_sandbox::{ResolvedAgentConfig, Turn, delegation::Error};

use crate::caller::Caller;

/// The turn that delegates.
pub(super) struct ParentTurn {
    pub agent_config: Arc<ResolvedAgentConfig>,
    pub caller: Caller,
    pub context_id: Id,
    /// Inherited by the turn's children.
    pub delegation: Arc<DelegationContext>,
}

impl ParentTurn {
    pub fn new(turn: &Turn, inherited: Option<&Arc<DelegationContext>>) -> Self {
        Self {
            agent_config: turn.agent_config.clone(),
            caller: Caller { name: turn.caller.clone(), scopes: turn.params.scopes.clone(), ..Caller::default() },
            context_id: turn.context_id.clone(),
            delegation: Arc::new(DelegationContext::for_children(turn, inherited)),
        }
    }
}

/// What a delegated task inherits from its parent.
pub struct DelegationContext {
    parent_id: Id,
    parent_agent: Id,
    deadline: Instant,
    /// The context that the parent itself inherited.
    inherited: Option<Arc<DelegationContext>>,
    /// The number of delegations between the original client and the child, across hosts.
    depth: u32,
    /// The minimum `limits.depth` of all ancestors, so that an agent cannot bypass its limit through another agent.
    max_depth: u32,
    /// The parent's `limits.delegations`.
    max_delegations: u32,
    /// The delegations made by the parent and its descendants.
    delegation_count: AtomicU32,
}

/// The `metadata.warren` of a request to a remote agent, which also bounds cycles that span hosts. A client that forges
/// it can only reduce its own remaining depth.
#[derive(Serialize, Deserialize)]
pub(super) struct HopMetadata {
    depth: u32,
}

impl DelegationContext {
    fn for_children(turn: &Turn, inherited: Option<&Arc<Self>>) -> Self {
        let parse_remote_depth = || {
            let json = turn.params.metadata.as_ref()?.get_member("warren")?;
            Some(serde_json::from_str::<HopMetadata>(json).ok()?.depth)
        };
        let parent_depth = inherited.map(|inherited| inherited.depth).or_else(parse_remote_depth);
        let limits = &turn.agent_config.limits;
        Self {
            parent_id: turn.task_id.clone(),
            parent_agent: turn.agent_config.agent.clone(),
            deadline: turn.deadline,
            inherited: inherited.cloned(),
            depth: parent_depth.unwrap_or(0).saturating_add(1),
            max_depth: inherited.map_or(limits.depth, |inherited| inherited.max_depth.min(limits.depth)),
            max_delegations: limits.delegations,
            delegation_count: AtomicU32::new(0),
        }
    }

    pub(crate) fn parent_id(&self) -> &Id {
        &self.parent_id
    }

    pub(crate) fn deadline(&self) -> Instant {
        self.deadline
    }

    pub(super) fn to_hop_metadata(&self) -> HopMetadata {
        HopMetadata { depth: self.depth }
    }

    fn iter_ancestors(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |context| context.inherited.as_deref())
    }

    pub(super) fn has_ancestor(&self, task_id: &Id) -> bool {
        self.iter_ancestors().any(|ancestor| ancestor.parent_id == *task_id)
    }

    /// Checks the depth limit, and charges one delegation to the budget of every ancestor.
    pub(super) fn charge_delegation(&self, peer_address: &str) -> Result<(), Error> {
        if self.depth > self.max_depth {
            return Err(self.build_depth_error(peer_address));
        }
        for (charged_count, ancestor) in self.iter_ancestors().enumerate() {
            let Self { parent_agent, max_delegations, delegation_count, .. } = ancestor;
            let increment = |count: u32| (count < *max_delegations).then(|| count + 1);
            if delegation_count.try_update(Ordering::Relaxed, Ordering::Relaxed, increment).is_err() {
                for charged_ancestor in self.iter_ancestors().take(charged_count) {
                    charged_ancestor.delegation_count.fetch_sub(1, Ordering::Relaxed);
                }
                return Err(Error::limit(format_args!(
                    "the budget of {max_delegations} delegations, which a turn of {parent_agent} shares with all its \
                     descendants, is exhausted (limits.delegations)"
                )));
            }
        }
        Ok(())
    }

    fn build_depth_error(&self, peer_address: &str) -> Error {
        let mut path: Vec<_> = self.iter_ancestors().map(|ancestor| &*ancestor.parent_agent).collect();
        let subject = if path.contains(&peer_address) { "a delegation cycle" } else { "a chain of delegations" };
        if path.len() < self.depth as usize {
            path.push("(other hosts)");
        }
        path.reverse();
        let path = path.join(" -> ");
        Error::limit(format_args!(
            "{subject} exceeded the depth limit of {} (limits.depth): {path} -> {peer_address}",
            self.max_depth
        ))
    }
}
