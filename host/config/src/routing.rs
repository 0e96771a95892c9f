//! `[routing]`.

use serde::{Deserialize, Deserializer, de::Error as _};

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RoutingConfig {
    /// The entry of `[models]` whose embeddings rank skills.
    pub model: Option<String>,
    /// The entry of `[models]` that chooses among skills whose scores are close.
    pub rerank_model: Option<String>,
    /// The cosine similarity below which a semantic match is weak. The scale depends on the model.
    #[serde(deserialize_with = "parse_similarity")]
    pub min_similarity: Option<f32>,
}

fn parse_similarity<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f32>, D::Error> {
    match f32::deserialize(deserializer)? {
        value if (0.0..=1.0).contains(&value) => Ok(Some(value)),
        value => Err(D::Error::custom(format!("`min_similarity` must be a number from 0 to 1, not {value}"))),
    }
}
