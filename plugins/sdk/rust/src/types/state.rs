//! The data types of the `state` service.

/// The most keys that the host lists in one call.
pub(crate) const MAX_KEYS_PER_CALL: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub enum Scope {
    /// Shared by all of this agent's tasks, whoever the caller.
    Agent,
    /// Private to this agent, this caller and this task's context.
    Context,
}
