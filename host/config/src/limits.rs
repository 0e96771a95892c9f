//! Per-turn limits and per-tenant quotas.

use serde::Deserialize;

use crate::units::{ConfigDuration, Rate, Size};

/// The limits of one turn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    /// Linear memories and tables, summed.
    pub memory: Size,
    pub cpu: ConfigDuration,
    /// Wall-clock time.
    pub turn: ConfigDuration,
    /// Statuses, artifacts and the checkpoint.
    pub output: Size,
    pub log: Size,
    /// Host resources held at once, such as streams and responses.
    pub resources: u32,
    /// The length of a delegation chain, counted from the original client.
    pub depth: u32,
    /// Concurrent delegations of the turn.
    pub fan_out: u32,
    /// Total delegations by the turn and its descendants.
    pub delegations: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            memory: Size::from_mebibytes(128),
            cpu: ConfigDuration::from_secs(30),
            turn: ConfigDuration::from_secs(15 * 60),
            // Four times the largest request: enough to return it transformed, and small relative to a sandbox's
            // memory.
            output: Size::from_mebibytes(64),
            log: Size::from_mebibytes(1),
            resources: 256,
            depth: 8,
            fan_out: 32,
            delegations: 256,
        }
    }
}

/// A `limits` table. The keys that it sets override those of the enclosing level.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LimitOverrides {
    memory: Option<Size>,
    cpu: Option<ConfigDuration>,
    turn: Option<ConfigDuration>,
    output: Option<Size>,
    log: Option<Size>,
    resources: Option<u32>,
    depth: Option<u32>,
    fan_out: Option<u32>,
    delegations: Option<u32>,
}

impl Limits {
    pub fn with_overrides(self, overrides: &LimitOverrides) -> Self {
        Self {
            memory: overrides.memory.unwrap_or(self.memory),
            cpu: overrides.cpu.unwrap_or(self.cpu),
            turn: overrides.turn.unwrap_or(self.turn),
            output: overrides.output.unwrap_or(self.output),
            log: overrides.log.unwrap_or(self.log),
            resources: overrides.resources.unwrap_or(self.resources),
            depth: overrides.depth.unwrap_or(self.depth),
            fan_out: overrides.fan_out.unwrap_or(self.fan_out),
            delegations: overrides.delegations.unwrap_or(self.delegations),
        }
    }
}

/// Limits on a tenant's total resource use. For an unset key, only the host-wide limits apply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Quota {
    pub running: Option<usize>,
    pub queued: Option<usize>,
    /// Open requests and streams.
    pub connections: Option<usize>,
    pub memory: Option<Size>,
    pub rate: Option<Rate>,
    pub tokens: Option<Rate>,
    pub storage: Option<Size>,
    /// An upload is rejected if it would take the tenant above this number of agents.
    pub agents: Option<usize>,
}
