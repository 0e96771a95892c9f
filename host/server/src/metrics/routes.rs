//! `/metrics`.

use std::sync::Arc;

use axum::{Extension, Router, extract::State, routing::any};
use http::StatusCode;
use prometheus_client::{encoding::text, registry::Registry};
use warren_host_a2a::ErrorKind;

use crate::{
    auth::{self, AdminAuthenticator},
    request::Request,
    response,
    router::HandlerResult,
};

const OPEN_METRICS_MEDIA_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

#[derive(Clone)]
struct MetricsState {
    registry: Arc<Registry>,
    authenticator: AdminAuthenticator,
}

pub(crate) fn create_routes(registry: Registry, authenticator: AdminAuthenticator) -> Router {
    Router::new()
        .route("/metrics", any(scrape_metrics))
        .route("/metrics/{*suffix}", any(scrape_metrics))
        .with_state(MetricsState { registry: Arc::new(registry), authenticator })
}

async fn scrape_metrics(
    State(state): State<MetricsState>,
    Extension(request): Extension<Arc<Request>>,
) -> HandlerResult {
    if auth::get_non_local_reason(&request).is_some() {
        state.authenticator.authenticate(&request)?.require_operator()?;
    }
    // Counting file descriptors is slow when there are many connections.
    let encode_task = tokio::task::spawn_blocking(move || {
        let mut body = String::new();
        text::encode(&mut body, &state.registry).ok().map(|()| body)
    });
    let body = encode_task.await.ok().flatten().ok_or(ErrorKind::Internal)?;
    Ok(response::from_bytes(StatusCode::OK, OPEN_METRICS_MEDIA_TYPE, body))
}
