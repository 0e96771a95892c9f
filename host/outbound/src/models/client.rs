//! The handle through which chat and embeddings requests are sent.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use quick_cache::sync::Cache;
use warren_host_a2a::Id;
use warren_host_config::ModelConfig;

use super::{
    budget::TokenBudget,
    chat::ChatStream,
    embedder::{CentroidCache, Embedder},
    request::ChatRequest,
};
use crate::{egress::client::EgressClient, error::Result};

/// About 100 MB with the widest common models. Routers hold their own references, so an eviction does not affect them.
const CENTROID_CACHE_CAPACITY: usize = 8192;

/// A handle to the model client. Clones share the centroid cache and the token budgets.
#[derive(Clone)]
pub struct ModelClient {
    egress: EgressClient,
    centroid_cache: Arc<CentroidCache>,
    budgets_by_tenant: Arc<Mutex<HashMap<Id, Arc<TokenBudget>>>>,
}

impl ModelClient {
    pub fn new(egress: EgressClient) -> Self {
        let centroid_cache = Arc::new(Cache::new(CENTROID_CACHE_CAPACITY));
        Self { egress, centroid_cache, budgets_by_tenant: Arc::default() }
    }

    /// Returns a handle whose requests count toward the share of `tenant`.
    pub fn for_tenant(&self, tenant: &Id) -> Self {
        Self { egress: self.egress.for_tenant(tenant), ..self.clone() }
    }

    pub fn get_token_budget(&self, tenant: &Id) -> Arc<TokenBudget> {
        self.budgets_by_tenant.lock().entry(tenant.clone()).or_default().clone()
    }

    /// Returns once the response headers have arrived.
    pub async fn start_chat(&self, model: &ModelConfig, request: &ChatRequest) -> Result<ChatStream> {
        ChatStream::start(&self.egress, model, request).await
    }

    pub fn create_embedder<'a>(&self, model: &'a ModelConfig) -> Embedder<'a> {
        Embedder::new(self.egress.clone(), self.centroid_cache.clone(), model)
    }
}
