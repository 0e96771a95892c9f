//! The authenticated identity of a request.

use warren_host_a2a::Id;

#[derive(Clone, Debug, Default)]
pub struct Caller {
    /// Empty if anonymous.
    pub name: Id,
    pub scopes: Vec<String>,
    /// An anonymous caller of a public tenant. All such callers share one identity, so knowledge of a task id or
    /// context id is the only proof of ownership.
    pub is_public_anonymous: bool,
}
