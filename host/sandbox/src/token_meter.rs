//! Meters model tokens and enforces `quota.tokens`.

use std::sync::Arc;

use tracing::Span;
use warren_host_config::Rate;
use warren_host_outbound::{Code, Error, ModelClient, Result, TokenBudget};

use crate::{
    agent_config::ResolvedAgentConfig,
    usage::{TokenUsageSource, Usage, UsageCounter},
};

#[derive(Clone)]
pub struct TokenMeter {
    models: ModelClient,
    stored_usage: Arc<dyn TokenUsageSource>,
}

impl TokenMeter {
    pub fn new(models: ModelClient, stored_usage: Arc<dyn TokenUsageSource>) -> Self {
        Self { models, stored_usage }
    }

    /// Reserves `token_count` for a model call that is charged to `agent_config`. Fails if that exceeds the quota.
    pub async fn reserve_tokens(
        &self,
        agent_config: &ResolvedAgentConfig,
        token_count: u64,
    ) -> Result<TokenReservation> {
        let mut reservation = TokenReservation::without_quota(agent_config);
        if let Some(quota) = agent_config.quota.tokens {
            let budget = self.models.get_token_budget(&agent_config.tenant);
            if let Some(start) = budget.get_stale_period_start(quota) {
                let tokens = self.stored_usage.count_tokens(&agent_config.tenant, start, quota.period).await;
                budget.reconcile_usage(start, tokens.map_err(|error| Code::Unavailable.with_message(error))?);
            }
            reservation.quota = Some((budget, quota));
        }
        reservation.grow_to(token_count)?;
        Ok(reservation)
    }
}

/// The tokens of one model call. They are reserved before the request is sent, so that neither concurrent calls nor an
/// early disconnect can bypass the quota. Dropping an unsettled reservation charges the reserved tokens.
pub struct TokenReservation {
    quota: Option<(Arc<TokenBudget>, Rate)>,
    usage_counter: Arc<UsageCounter>,
    reserved_tokens: u64,
    is_settled: bool,
    span: Span,
}

impl TokenReservation {
    pub(crate) fn without_quota(agent_config: &ResolvedAgentConfig) -> Self {
        let usage_counter = agent_config.usage_counter.clone();
        Self { quota: None, usage_counter, reserved_tokens: 0, is_settled: false, span: Span::none() }
    }

    /// Keeps `span` open until the reservation is settled, and then sets its `tokens` field.
    pub fn record_in_span(&mut self, span: Span) {
        self.span = span;
    }

    /// Increases the reservation to `token_count`. Fails if that exceeds the quota.
    pub fn grow_to(&mut self, token_count: u64) -> Result<()> {
        if let Some((budget, quota)) = self.quota.as_ref().filter(|_| !self.is_settled) {
            budget.reserve_tokens(*quota, token_count.saturating_sub(self.reserved_tokens))?;
        }
        self.reserved_tokens = self.reserved_tokens.max(token_count);
        Ok(())
    }

    /// Charges `tokens` instead of the reserved tokens. Only the first call has an effect.
    pub fn settle(&mut self, tokens: u64) {
        if !std::mem::replace(&mut self.is_settled, true) {
            if let Some((budget, quota)) = &self.quota {
                budget.settle_reservation(*quota, self.reserved_tokens, tokens);
            }
            std::mem::replace(&mut self.span, Span::none()).record("tokens", tokens);
            self.usage_counter.add_usage(Usage { tokens, ..Usage::default() });
        }
    }

    /// Settles a call that got no response. It is free unless it timed out, when the model has probably read the input.
    pub fn settle_after_error(&mut self, error: &Error) {
        self.settle(if error.code == Code::Timeout { self.reserved_tokens } else { 0 });
    }
}

impl Drop for TokenReservation {
    fn drop(&mut self) {
        self.settle(self.reserved_tokens);
    }
}
