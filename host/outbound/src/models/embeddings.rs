//! Embedding vectors.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};
use warren_host_config::ModelApi;

use super::usage::TokenUsage;
use crate::{error::Result, json_api::build_invalid_response_error};

const LANE_COUNT: usize = 8;

/// A unit vector, so the dot product of two is their cosine similarity.
#[derive(Clone)]
pub struct Vector(Arc<[f32]>);

impl Vector {
    fn from_unnormalized(values: Vec<f32>) -> Result<Self> {
        let norm = values.iter().map(|value| value * value).sum::<f32>().sqrt();
        if !norm.is_normal() {
            return Err(build_invalid_response_error(format_args!("cannot normalize an embedding with norm {norm}")));
        }
        Ok(Self(values.into_iter().map(|value| value / norm).collect()))
    }

    /// Returns the cosine similarity, or `None` if the dimensions differ, as they do between models.
    pub fn compute_similarity(&self, other: &Self) -> Option<f32> {
        if self.0.len() != other.0.len() {
            return None;
        }
        let (left_chunks, left_remainder) = self.0.as_chunks::<LANE_COUNT>();
        let (right_chunks, right_remainder) = other.0.as_chunks::<LANE_COUNT>();
        // One sum per lane lets the compiler vectorize the loop.
        let lane_sums = left_chunks.iter().zip(right_chunks).fold([0.0; LANE_COUNT], |sums, (left, right)| {
            std::array::from_fn(|lane| sums[lane] + left[lane] * right[lane])
        });
        let remainder_products = left_remainder.iter().zip(right_remainder).map(|(left, right)| left * right);
        Some(lane_sums.into_iter().chain(remainder_products).sum())
    }
}

#[derive(Deserialize)]
struct EmbeddingsResponse {
    data: Vec<Embedding>,
    #[serde(default)]
    usage: Value,
}

#[derive(Deserialize)]
struct Embedding {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

/// Parses the response to a request for `text_count` embeddings, and returns them in request order with the usage.
pub(super) fn parse_embeddings(body: &[u8], text_count: usize) -> Result<(Vec<Vector>, TokenUsage)> {
    let EmbeddingsResponse { data: mut embeddings, usage } =
        serde_json::from_slice(body).map_err(build_invalid_response_error)?;
    if embeddings.len() != text_count {
        return Err(build_invalid_response_error(format_args!(
            "{} embeddings for {text_count} texts",
            embeddings.len()
        )));
    }
    embeddings.sort_by_key(|entry| entry.index);
    let vectors = embeddings.into_iter().map(|entry| Vector::from_unnormalized(entry.embedding));
    let mut token_usage = TokenUsage::default();
    token_usage.update_from_event(ModelApi::OpenaiChat, &json!({ "usage": usage }));
    Ok((vectors.collect::<Result<_>>()?, token_usage))
}

pub(super) fn compute_centroid(vectors: impl Iterator<Item = Vector>) -> Result<Vector> {
    let mut sums = Vec::new();
    for vector in vectors {
        sums.resize(vector.0.len(), 0.0);
        sums.iter_mut().zip(&*vector.0).for_each(|(sum, value)| *sum += value);
    }
    Vector::from_unnormalized(sums)
}
