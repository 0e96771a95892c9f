//! Push configs and their delivery state.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use warren_host_a2a::{Id, PushConfig, Version};

use crate::{
    error::{Result, StoreError},
    task::TaskKey,
};

/// A push config. It is stored as JSON, with the protocol version that its receiver expects.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Webhook {
    pub id: Id,
    pub config: PushConfig,
    pub version: Version,
}

impl Webhook {
    /// Each event costs one request per config, so this bounds traffic amplification by a client. At the limit,
    /// `put_webhook` fails and an inline config evicts the oldest.
    pub const MAX_PER_TASK: u32 = 16;

    /// JSON escapes NUL, so the result is valid text in either database.
    pub(crate) fn encode(&self) -> Result<String> {
        serde_json::to_string(self).map_err(StoreError::corrupt)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PutWebhookResult {
    Stored,
    TaskNotFound,
    LimitExceeded,
}

/// A claim on the pending events of one push config.
#[derive(Clone, Debug)]
pub struct Delivery {
    pub task_key: TaskKey,
    pub webhook: Webhook,
    /// The cursor: the last log entry that was delivered.
    pub delivered_seq: u64,
    /// Failed attempts since the last success.
    pub failure_count: u32,
    /// The fencing token of this claim.
    pub claim_id: i64,
}

#[derive(Clone, Copy, Debug)]
pub enum NextAttempt {
    /// Extends the claim to this duration from now.
    Renew(Duration),
    /// Releases the claim. The config is due after this delay if the log extends past its cursor, and is idle
    /// otherwise.
    Release(Duration),
}
