//! Ranks skills by the cosine similarity between the message's embedding and each skill's centroid.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use arc_swap::ArcSwapOption;
use futures::{
    FutureExt as _,
    future::{BoxFuture, Shared},
};
use warren_host_config::{ModelConfig, Skill};
use warren_host_outbound::{Code, Result, Vector};

use crate::routing::{lexical::SkillMatch, models::TenantModels, query::RouteQuery};

/// After this timeout, a message falls back to lexical ranking.
const EMBEDDING_TIMEOUT: Duration = Duration::from_secs(3);
/// The circuit breaker's open period after a failure, so that an outage delays few messages.
const FAILURE_COOLDOWN: Duration = Duration::from_secs(10);
/// Unrelated sentences score below this with most models trained for similarity.
const DEFAULT_MIN_SIMILARITY: f32 = 0.25;
/// Bounds the cost of a skill's embeddings: the tenant writes the card, but the operator pays for the model.
const MAX_EXAMPLES: usize = 32;
const MAX_TEXT_BYTES: usize = 1024;

type CentroidsFuture = Shared<BoxFuture<'static, Result<Arc<[Vector]>>>>;

/// Computes the centroids on first use, since that needs a model call.
#[derive(Default)]
pub(super) struct EmbeddingRanker {
    state: ArcSwapOption<CentroidState>,
}

#[derive(Clone)]
struct CentroidState {
    model: Arc<ModelConfig>,
    centroids: CentroidsFuture,
    failed_at: Option<Instant>,
}

impl EmbeddingRanker {
    /// Returns one match per skill, or `None` if the model is unavailable or the message has no text.
    pub async fn rank_skills(
        &self,
        query: RouteQuery<'_>,
        model: &Arc<ModelConfig>,
        skills: Vec<&Skill>,
    ) -> Option<Vec<SkillMatch>> {
        let text = query.extract_text();
        if text.trim().is_empty() {
            return None;
        }
        let centroids = self.get_or_compute_centroids(query, model, &skills)?;
        let min_similarity = query.config.routing.min_similarity.unwrap_or(DEFAULT_MIN_SIMILARITY);
        let ranking = tokio::time::timeout(EMBEDDING_TIMEOUT, async {
            let centroids = centroids.await?;
            let embedding = query.get_tenant_models().embed_text(model, &text).await?;
            let match_centroid = |centroid: &Vector| {
                let score = centroid.compute_similarity(&embedding)?;
                Some(SkillMatch { score, is_strong: score >= min_similarity })
            };
            let matches = centroids.iter().map(match_centroid).collect::<Option<_>>();
            matches.ok_or_else(|| Code::Unavailable.with_message("the model's embedding dimension has changed"))
        });
        let result = ranking.await.unwrap_or_else(|_| {
            Err(Code::Timeout.with_message(format_args!("the model did not respond within {EMBEDDING_TIMEOUT:?}")))
        });
        match result {
            Ok(matches) => return Some(matches),
            // The model or the quota rejected only this message, which must not open the circuit breaker for all others.
            Err(error) if matches!(error.code, Code::Invalid | Code::Limit) && self.has_centroids() => {}
            Err(error) => {
                tracing::warn!(%error, "the routing model failed; using lexical ranking for {FAILURE_COOLDOWN:?}");
                let failed_at = Some(Instant::now());
                self.state
                    .rcu(|state| state.as_deref().map(|state| Arc::new(CentroidState { failed_at, ..state.clone() })));
            }
        }
        None
    }

    fn has_centroids(&self) -> bool {
        self.state.load().as_ref().is_some_and(|state| matches!(state.centroids.peek(), Some(Ok(_))))
    }

    /// Returns `None` during the cooldown after a failure.
    fn get_or_compute_centroids(
        &self,
        query: RouteQuery<'_>,
        model: &Arc<ModelConfig>,
        skills: &[&Skill],
    ) -> Option<CentroidsFuture> {
        loop {
            let current_state = self.state.load_full();
            if let Some(state) = current_state.as_ref().filter(|state| state.model == *model) {
                if state.failed_at.is_some_and(|failed_at| failed_at.elapsed() < FAILURE_COOLDOWN) {
                    return None;
                }
                if !matches!(state.centroids.peek(), Some(Err(_))) {
                    return Some(state.centroids.clone());
                }
            }
            let centroids = create_centroids_future(query.get_tenant_models(), model.clone(), skills);
            let new_state = CentroidState { model: model.clone(), centroids: centroids.clone(), failed_at: None };
            let previous_state = self.state.compare_and_swap(&current_state, Some(Arc::new(new_state)));
            // The future is lazy, so a request that loses this race makes no model call.
            if previous_state.as_ref().map(Arc::as_ptr) == current_state.as_ref().map(Arc::as_ptr) {
                // Spawned because embedding many skills can take longer than `EMBEDDING_TIMEOUT`.
                tokio::spawn(centroids.clone());
                return Some(centroids);
            }
        }
    }
}

fn create_centroids_future(models: TenantModels, model: Arc<ModelConfig>, skills: &[&Skill]) -> CentroidsFuture {
    let text_groups: Vec<_> = skills.iter().copied().map(collect_embedding_texts).collect();
    async move { models.compute_centroids(&model, &text_groups).await.map(Into::into) }.boxed().shared()
}

/// Returns a summary of the skill, followed by its examples.
fn collect_embedding_texts(skill: &Skill) -> Vec<String> {
    let mut summary = vec![skill.name.as_str()];
    summary.extend((skill.description != skill.name).then_some(skill.description.as_str()));
    summary.extend(skill.tags.iter().map(String::as_str).filter(|tag| *tag != &*skill.id));
    let examples = skill.examples.iter().filter(|example| !example.trim().is_empty()).take(MAX_EXAMPLES);
    let truncate_text = |text: &String| text[..text.floor_char_boundary(MAX_TEXT_BYTES)].to_owned();
    [truncate_text(&summary.join(". "))].into_iter().chain(examples.map(truncate_text)).collect()
}
