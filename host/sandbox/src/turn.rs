//! The parameters, input and outcome of one call into a plugin.

use std::sync::Arc;

use tokio::time::Instant;
use warren_host_a2a::{Id, JsonObject, Message, Part, Role, State};
use warren_host_config::ConfigDuration;

use crate::{agent_config::ResolvedAgentConfig, bindings::types, delegation::Delegator, task_sink::TaskSink};

const DESCRIBE_TIMEOUT: ConfigDuration = ConfigDuration::from_secs(10);

/// The export to call, with the capabilities that only that export has.
pub enum TurnKind {
    Describe,
    Execute { sink: Arc<dyn TaskSink>, delegator: Option<Box<dyn Delegator>> },
    Cancel { delegator: Option<Box<dyn Delegator>> },
}

pub struct Turn {
    pub kind: TurnKind,
    pub agent_config: Arc<ResolvedAgentConfig>,
    pub task_id: Id,
    /// Empty for an anonymous caller.
    pub caller: Id,
    pub context_id: Id,
    pub skill: Id,
    pub params: RequestParams,
    pub restart_count: u32,
    pub checkpoint: Option<Vec<u8>>,
    pub deadline: Instant,
    /// The configured limit that `deadline` was derived from, for the error message.
    pub timeout: ConfigDuration,
}

/// The parameters of the request that started the turn.
#[derive(Clone, Debug, Default)]
pub struct RequestParams {
    pub metadata: Option<JsonObject>,
    pub accepted_output_modes: Vec<String>,
    pub extensions: Vec<String>,
    pub scopes: Vec<String>,
}

impl Turn {
    /// The timeout of the cancel handler: enough for one or two compensating requests.
    pub const CANCEL_TIMEOUT: ConfigDuration = ConfigDuration::from_secs(5);

    /// Creates a turn for `describe`. It has no task, and no grants, since all tenants that deploy the plugin share
    /// the result.
    pub fn for_describe(mut agent_config: ResolvedAgentConfig) -> Self {
        agent_config.grants = Arc::default();
        Self {
            kind: TurnKind::Describe,
            agent_config: Arc::new(agent_config),
            task_id: Id::default(),
            caller: Id::default(),
            context_id: Id::default(),
            skill: Id::default(),
            params: RequestParams::default(),
            restart_count: 0,
            checkpoint: None,
            deadline: Instant::now() + DESCRIBE_TIMEOUT.0,
            timeout: DESCRIBE_TIMEOUT,
        }
    }
}

/// A client's message, converted to its WIT type.
pub struct TurnInput(pub(crate) types::Message);

impl From<&Message> for TurnInput {
    fn from(message: &Message) -> Self {
        Self(message.clone().into())
    }
}

#[derive(Debug)]
pub enum TurnOutcome {
    Status(State, Option<Message>),
    Reply(Message),
}

impl TurnOutcome {
    /// Creates an outcome on behalf of the host, with `reason` as its status message.
    pub fn with_reason(state: State, reason: impl Into<String>) -> Self {
        Self::Status(state, Some(Message::new(Role::Agent, vec![Part::text(reason)])))
    }

    pub(crate) fn estimate_size(&self) -> usize {
        match self {
            Self::Status(_, message) => message.as_ref().map_or(0, Message::estimate_size),
            Self::Reply(message) => message.estimate_size(),
        }
    }
}
