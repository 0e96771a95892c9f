//! The identity and stored record of a task.

use warren_host_a2a::{Id, Placement, State, Timestamp};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Owner {
    pub tenant: Id,
    /// Empty for an anonymous caller.
    pub caller: Id,
}

/// The key of a stored task. It includes the owner, so that no lookup can omit the ownership check.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TaskKey {
    pub owner: Owner,
    pub id: Id,
}

/// The current state of a task. Fields that end in `seq` are sequence numbers of log entries, starting at 1.
#[derive(Clone, Debug, PartialEq)]
pub struct TaskRecord {
    pub key: TaskKey,
    pub context_id: Id,
    pub placement: Placement,
    /// The task that delegated this one.
    pub parent_id: Option<Id>,
    pub state: State,
    pub created_at: Timestamp,
    /// The timestamp of the current status.
    pub updated_at: Timestamp,
    /// The last entry. Together with `fencing_token`, it versions the record.
    pub seq: u64,
    pub status_seq: u64,
    /// The last client message.
    pub message_seq: u64,
    /// The message that began the current turn.
    pub turn_seq: u64,
    /// The last message that the turn had read at its checkpoint.
    pub read_seq: u64,
    /// Incremented on every change of runner. A runner that holds an older token cannot write.
    pub fencing_token: u64,
    /// The host that runs the task, while it is active.
    pub owner_host_id: Option<i64>,
    pub restart_count: u32,
    pub has_webhooks: bool,
    /// The size of the log.
    pub log_bytes: u64,
}

impl TaskRecord {
    /// The `owner_host_id` of the tasks that a host left active at graceful shutdown. No host has a lease with this id.
    pub const HANDOVER_HOST_ID: i64 = 0;

    /// Returns `restart_count` after another host takes over. A handover at shutdown is not counted as a restart.
    pub fn get_restart_count_after_takeover(&self) -> u32 {
        self.restart_count + u32::from(self.owner_host_id != Some(Self::HANDOVER_HOST_ID))
    }
}
