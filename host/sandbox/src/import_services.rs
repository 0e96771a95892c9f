//! The dependencies of the import implementations.

use std::sync::Arc;

use warren_host_outbound::{EgressClient, ModelClient, ToolClient};

use crate::{log_buffer::LogBuffer, state_store::StateStore, token_meter::TokenMeter, usage::TokenUsageSource};

/// The argument of [`Executor::new`](crate::Executor::new). The executor shares it only with its sandboxes.
pub struct ImportServices {
    pub logs: Arc<LogBuffer>,
    pub egress: EgressClient,
    pub models: ModelClient,
    pub tools: ToolClient,
    pub state: Arc<dyn StateStore>,
    pub token_usage: Arc<dyn TokenUsageSource>,
}

impl ImportServices {
    pub(crate) fn create_token_meter(&self) -> TokenMeter {
        TokenMeter::new(self.models.clone(), self.token_usage.clone())
    }
}
