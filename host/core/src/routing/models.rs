//! The model calls of routing, which are charged to the tenant that receives the message.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use warren_host_a2a::{self as a2a, Id, Timestamp};
use warren_host_config::{Config, ModelConfig};
use warren_host_outbound::{ChatRequest, ChatStream, Code, Embedder, ModelClient, Result, Vector};
use warren_host_sandbox::{ResolvedAgentConfig, TokenMeter, TokenReservation, TokenUsageSource, UsageMeter};

/// The `agent` of routing's usage rows. No agent can have this name.
const ROUTING_USAGE_NAME: &str = "(routing)";

/// The services that routing calls models with.
pub struct RoutingModels {
    client: ModelClient,
    token_meter: TokenMeter,
    usage_meter: Arc<UsageMeter>,
}

impl RoutingModels {
    pub fn new(client: ModelClient, stored_usage: Arc<dyn TokenUsageSource>, usage_meter: Arc<UsageMeter>) -> Self {
        Self { token_meter: TokenMeter::new(client.clone(), stored_usage), client, usage_meter }
    }

    /// For routing outside a host: usage starts at zero and is not stored.
    pub fn without_store(client: ModelClient) -> Self {
        Self::new(client, Arc::new(NoStoredUsage), Arc::default())
    }

    pub(super) fn for_tenant(&self, config: &Arc<Config>, tenant: &Id) -> TenantModels {
        TenantModels {
            client: self.client.for_tenant(tenant),
            token_meter: self.token_meter.clone(),
            account: ResolvedAgentConfig::new(&self.usage_meter, config, tenant, &ROUTING_USAGE_NAME.into()),
        }
    }
}

struct NoStoredUsage;

#[async_trait]
impl TokenUsageSource for NoStoredUsage {
    async fn count_tokens(&self, _: &Id, _: Timestamp, _: Duration) -> a2a::Result<u64> {
        Ok(0)
    }
}

/// Each method fails with [`Code::Limit`] if the tenant's `quota.tokens` does not cover the call.
pub(super) struct TenantModels {
    client: ModelClient,
    token_meter: TokenMeter,
    account: ResolvedAgentConfig,
}

impl TenantModels {
    pub async fn compute_centroids(&self, model: &ModelConfig, groups: &[Vec<String>]) -> Result<Vec<Vector>> {
        let mut embedder = self.client.create_embedder(model);
        let mut reservation = self.reserve_tokens(embedder.estimate_centroid_tokens(groups)).await?;
        let centroids = embedder.compute_centroids(groups).await;
        reservation.settle(embedder.used_tokens());
        centroids
    }

    pub async fn embed_text(&self, model: &ModelConfig, text: &str) -> Result<Vector> {
        let mut embedder = self.client.create_embedder(model);
        let mut reservation = self.reserve_tokens(Embedder::estimate_text_tokens(text)).await?;
        let vectors = embedder.embed_texts(&[text], 0).await;
        reservation.settle(embedder.used_tokens());
        vectors?.pop().ok_or_else(|| Code::Unavailable.with_message("the model returned no embedding"))
    }

    /// Returns the text of the answer. If it is canceled, the tokens so far are charged.
    pub async fn complete_chat(&self, model: &ModelConfig, request: &ChatRequest) -> Result<String> {
        let mut reservation = self.reserve_tokens(request.estimate_tokens()).await?;
        let stream =
            self.client.start_chat(model, request).await.inspect_err(|error| reservation.settle_after_error(error))?;
        let mut chat = MeteredChat { stream, reservation };
        while chat.stream.next_chunk().await?.is_some() && !chat.stream.has_ended() {
            chat.reservation.grow_to(chat.stream.get_usage().total())?;
        }
        Ok(chat.stream.finish().await?.message.text)
    }

    async fn reserve_tokens(&self, token_count: u64) -> Result<TokenReservation> {
        self.token_meter.reserve_tokens(&self.account, token_count).await
    }
}

struct MeteredChat {
    stream: ChatStream,
    reservation: TokenReservation,
}

impl Drop for MeteredChat {
    fn drop(&mut self) {
        self.reservation.settle(self.stream.get_usage().total());
    }
}
