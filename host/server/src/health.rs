//! The liveness and readiness probes.

use std::{sync::Arc, time::Duration};

use axum::{Router, extract::State, routing::any};
use serde::Serialize;
use warren_host_a2a::{Error, ErrorKind};
use warren_host_core::ShutdownCoordinator;
use warren_host_store::Store;

use crate::{
    response::{self, Response},
    router::HandlerResult,
};

const PING_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone)]
struct ReadinessState {
    shutdown: Arc<ShutdownCoordinator>,
    store: Arc<dyn Store>,
}

#[derive(Serialize)]
struct HealthStatus {
    status: &'static str,
}

pub(crate) fn create_routes(shutdown: Arc<ShutdownCoordinator>, store: Arc<dyn Store>) -> Router {
    Router::new()
        .route("/healthz", any(check_liveness))
        .route("/healthz/{*suffix}", any(check_liveness))
        .route("/readyz", any(check_readiness))
        .route("/readyz/{*suffix}", any(check_readiness))
        .with_state(ReadinessState { shutdown, store })
}

async fn check_liveness() -> Response {
    response::encode_json(&HealthStatus { status: "ok" })
}

async fn check_readiness(State(state): State<ReadinessState>) -> HandlerResult {
    if state.shutdown.is_draining() {
        return Err(create_unavailable_error("this host is shutting down").into());
    }
    if let Some(reason) = warren_host_core::get_unready_reason() {
        return Err(create_unavailable_error(&reason).into());
    }
    let ping_result = tokio::time::timeout(PING_TIMEOUT, state.store.ping()).await;
    ping_result.map_err(|_| create_unavailable_error("the task store ping timed out"))??;
    Ok(response::encode_json(&HealthStatus { status: "ready" }))
}

fn create_unavailable_error(reason: &str) -> Error {
    ErrorKind::Unavailable.with_message(reason).with_retry_after(Duration::from_secs(1))
}
