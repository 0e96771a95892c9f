//! Sends embeddings requests in batches, and counts their tokens.

use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use quick_cache::sync::Cache;
use serde_json::json;
use warren_host_config::ModelConfig;

use super::{
    embeddings::{Vector, compute_centroid, parse_embeddings},
    transport::post_with_retries,
    usage::BYTES_PER_TOKEN,
};
use crate::{
    egress::client::EgressClient,
    error::{Code, Result},
    json_api,
    redact::Redactor,
};

/// Texts per request: the default limit of Hugging Face's Text Embeddings Inference.
const MAX_BATCH_SIZE: usize = 32;

/// Keyed by [`compute_cache_key`].
pub(super) type CentroidCache = Cache<Vec<u8>, Vector>;

/// A sequence of requests to one model.
pub struct Embedder<'a> {
    egress: EgressClient,
    centroid_cache: Arc<CentroidCache>,
    model: &'a ModelConfig,
    batch_size: usize,
    used_tokens: u64,
}

impl<'a> Embedder<'a> {
    pub(super) fn new(egress: EgressClient, centroid_cache: Arc<CentroidCache>, model: &'a ModelConfig) -> Self {
        Self { egress, centroid_cache, model, batch_size: MAX_BATCH_SIZE, used_tokens: 0 }
    }

    /// The tokens of the requests that have succeeded, also if a later one failed.
    pub fn used_tokens(&self) -> u64 {
        self.used_tokens
    }

    pub fn estimate_text_tokens(text: &str) -> u64 {
        text.len().div_ceil(BYTES_PER_TOKEN) as u64
    }

    /// Estimates the tokens that [`Self::compute_centroids`] would use.
    pub fn estimate_centroid_tokens(&self, groups: &[Vec<String>]) -> u64 {
        let uncached_groups = groups.iter().filter(|group| self.get_cached_centroid(group).is_none());
        uncached_groups.flatten().map(|text| Self::estimate_text_tokens(text)).sum()
    }

    /// Returns one vector per text, in the order of `texts`.
    pub async fn embed_texts(&mut self, texts: &[&str], max_retries: u8) -> Result<Vec<Vector>> {
        let mut vectors = Vec::with_capacity(texts.len());
        while vectors.len() < texts.len() {
            let batch = &texts[vectors.len()..texts.len().min(vectors.len() + self.batch_size)];
            match self.embed_batch(batch, max_retries).await {
                Ok(batch_vectors) => vectors.extend(batch_vectors),
                // Servers have different limits on a batch, and no common error code for exceeding one.
                Err(error) if error.code == Code::Invalid && batch.len() > 1 => self.batch_size = batch.len() / 2,
                Err(error) => return Err(error),
            }
        }
        Ok(vectors)
    }

    async fn embed_batch(&mut self, texts: &[&str], max_retries: u8) -> Result<Vec<Vector>> {
        let url = self.model.endpoint.join_path("embeddings");
        let request_body = json_api::encode_json(&json!({ "model": self.model.model, "input": texts }))?;
        let response = post_with_retries(&self.egress, self.model, &url, request_body, max_retries).await?;
        let response_body = response.into_body().read_to_end(json_api::MAX_MESSAGE_BYTES).await?;
        let redact_error = |error| Redactor::from_endpoint(&self.model.endpoint).redact_error(error);
        let (vectors, usage) = parse_embeddings(&response_body, texts.len()).map_err(redact_error)?;
        self.used_tokens = self.used_tokens.saturating_add(match usage.total() {
            0 => texts.iter().copied().map(Self::estimate_text_tokens).sum(),
            reported_tokens => reported_tokens,
        });
        Ok(vectors)
    }

    /// Returns the normalized mean embedding of each group of texts. Only uncached groups are sent to the model.
    pub async fn compute_centroids(&mut self, groups: &[Vec<String>]) -> Result<Vec<Vector>> {
        let mut centroids = Vec::with_capacity(groups.len());
        for batch in groups.chunks(MAX_BATCH_SIZE) {
            let cached_centroids: Vec<_> = batch.iter().map(|group| self.get_cached_centroid(group)).collect();
            let uncached_groups = batch.iter().zip(&cached_centroids).filter(|(_, cached)| cached.is_none());
            let texts: Vec<_> = uncached_groups.flat_map(|(group, _)| group).map(String::as_str).collect();
            let mut vectors = self.embed_texts(&texts, self.model.retries).await?.into_iter();
            for (group, cached_centroid) in batch.iter().zip(cached_centroids) {
                let centroid = match cached_centroid {
                    Some(centroid) => centroid,
                    None => {
                        let centroid = compute_centroid(vectors.by_ref().take(group.len()))?;
                        self.centroid_cache.insert(compute_cache_key(self.model, group), centroid.clone());
                        centroid
                    }
                };
                centroids.push(centroid);
            }
        }
        Ok(centroids)
    }

    fn get_cached_centroid(&self, group: &[String]) -> Option<Vector> {
        self.centroid_cache.get(&compute_cache_key(self.model, group))
    }
}

/// The SHA-256 of the endpoint, the model name and the texts.
fn compute_cache_key(model: &ModelConfig, texts: &[String]) -> Vec<u8> {
    let key_json = json!([model.endpoint.as_str(), model.model, texts]).to_string();
    digest(&SHA256, key_json.as_bytes()).as_ref().to_vec()
}
