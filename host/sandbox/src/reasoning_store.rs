//! Stores the reasoning state that a model's provider needs back, out of the guest's reach.

use std::sync::Arc;

use warren_host_a2a as a2a;
use warren_host_config::ModelConfig;
use warren_host_outbound::{ChatMessage, ChatRequest, Code, ReasoningEntry, ReasoningLog, Result};

use crate::{
    agent_config::ResolvedAgentConfig,
    state_store::{StateKey, StateStore},
    turn::Turn,
};

/// The log is rewritten in full after each completion, inside a group commit that other tasks wait for.
const MAX_LOG_BYTES: usize = 1 << 20;
/// A write conflicts only with concurrent chats of the same agent, caller and context, of which one wins each round.
const MAX_WRITE_ATTEMPTS: usize = 32;

/// The reasoning log of one tenant, agent, caller and context. It is deleted with the context's other state.
pub(crate) struct ReasoningStore {
    store: Arc<dyn StateStore>,
    key: StateKey,
    agent_config: Arc<ResolvedAgentConfig>,
}

impl ReasoningStore {
    pub fn new(store: Arc<dyn StateStore>, turn: &Turn) -> Self {
        let key = StateKey {
            tenant: turn.agent_config.tenant.clone(),
            // An agent's name cannot contain a colon, so the `state` import of no agent addresses this key.
            agent: format!("{}:reasoning", turn.agent_config.agent).into(),
            caller: turn.caller.clone(),
            context_id: turn.context_id.clone(),
            key: "log".into(),
        };
        Self { store, key, agent_config: turn.agent_config.clone() }
    }

    /// Adds the stored state of its assistant messages to `request`.
    pub async fn attach_to_request(&self, model: &ModelConfig, request: &mut ChatRequest) -> Result<()> {
        if request.messages.iter().any(|message| matches!(message, ChatMessage::Assistant(_))) {
            let stored_log = self.store.get_value(self.key.clone()).await.map_err(|error| {
                Code::Unavailable.with_message(format_args!("cannot read the model's reasoning state: {error}"))
            })?;
            if let Some(bytes) = stored_log {
                ReasoningLog::decode(&bytes).attach_to_request(model, request);
            }
        }
        Ok(())
    }

    /// A failure is only logged: the completion has been paid for, and every provider has a fallback for missing state.
    pub async fn save_entry(&self, entry: ReasoningEntry) {
        if let Err(error) = self.append_entry(entry).await {
            let ResolvedAgentConfig { tenant, agent, .. } = &*self.agent_config;
            tracing::warn!(%tenant, %agent, "cannot store the model's reasoning state: {error}");
        }
    }

    async fn append_entry(&self, entry: ReasoningEntry) -> a2a::Result<()> {
        for _ in 0..MAX_WRITE_ATTEMPTS {
            let previous_bytes = self.store.get_value(self.key.clone()).await?;
            let mut log = previous_bytes.as_deref().map(ReasoningLog::decode).unwrap_or_default();
            log.append_entry(entry.clone(), MAX_LOG_BYTES);
            let bytes = log.encode();
            let added_size = bytes.len().saturating_sub(previous_bytes.as_ref().map_or(0, Vec::len));
            let mut storage = self.agent_config.reserve_storage(added_size)?;
            if self.store.set_value(self.key.clone(), Some(bytes), Some(previous_bytes)).await? {
                storage.commit(0);
                return Ok(());
            }
        }
        Err(a2a::ErrorKind::Unavailable.with_message(format_args!("{MAX_WRITE_ATTEMPTS} writes in a row conflicted")))
    }
}
