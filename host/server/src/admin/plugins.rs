//! `/admin/tenants/T/plugins/NAME`. Quotas and the choice of version are in [`DeploymentService`].

use std::sync::Arc;

use axum::{
    Extension, Router,
    extract::{FromRequestParts, State},
    routing::{any, get, post},
};
use http::request::Parts;
use serde::Deserialize;
use warren_host_a2a::ErrorKind;
use warren_host_core::{DeploymentOutcome, DeploymentRecord, DeploymentService, PluginId};

use super::{query::Query, unknown_route::create_unknown_route_error};
use crate::{
    admin_api::{AgentReport, DeploymentEntry, DeploymentHistory, DeploymentResult, EmptyQuery, RollbackQuery},
    auth::AdminRole,
    body::RequestBody,
    request::Request,
    response::{self, Response},
    router::{HandlerError, HandlerResult, PathParams},
};

pub(super) fn create_routes(deployments: Arc<DeploymentService>) -> Router {
    Router::new()
        .route(
            "/admin/tenants/{tenant}/plugins/{name}",
            get(get_history).put(upload_plugin).delete(remove_plugin).fallback(reject_unknown_action),
        )
        .route(
            "/admin/tenants/{tenant}/plugins/{name}/rollback",
            post(roll_back_plugin).fallback(reject_unknown_action),
        )
        .route("/admin/tenants/{tenant}/plugins/{name}/{*action}", any(reject_unknown_action))
        .with_state(deployments)
}

/// Extracts the plugin from the path, after checking that the caller may access its tenant.
struct AuthorizedPlugin(PluginId);

#[derive(Deserialize)]
struct PluginPath {
    tenant: String,
    name: String,
}

impl<S: Send + Sync> FromRequestParts<S> for AuthorizedPlugin {
    type Rejection = HandlerError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> HandlerResult<Self> {
        let PathParams(PluginPath { tenant, name }) = PathParams::from_request_parts(parts, state).await?;
        let role = parts.extensions.get::<AdminRole>().ok_or(ErrorKind::Internal)?;
        let request = parts.extensions.get::<Arc<Request>>().ok_or(ErrorKind::Internal)?;
        role.require_tenant(&request.catalog.config, &tenant)?;
        Ok(Self(PluginId::parse(&tenant, &name)?))
    }
}

async fn get_history(
    State(deployments): State<Arc<DeploymentService>>,
    AuthorizedPlugin(plugin): AuthorizedPlugin,
    _: Query<EmptyQuery>,
) -> HandlerResult {
    let history = deployments.list_history(&plugin).await?;
    let entries: Vec<_> = history
        .into_iter()
        .map(|DeploymentRecord { deployment, version }| DeploymentEntry {
            version: deployment.digest,
            card_version: version.as_ref().map(|version| version.manifest.card.version.clone()),
            size: version.map(|version| version.size),
            source: deployment.source.into(),
            at: deployment.at,
        })
        .collect();
    Ok(response::encode_json(&DeploymentHistory {
        tenant: plugin.tenant,
        name: plugin.name,
        version: entries.first().and_then(|entry| entry.version.clone()),
        deployments: entries,
    }))
}

async fn upload_plugin(
    State(deployments): State<Arc<DeploymentService>>,
    AuthorizedPlugin(plugin): AuthorizedPlugin,
    _: Query<EmptyQuery>,
    Extension(request): Extension<Arc<Request>>,
    body: RequestBody,
) -> HandlerResult {
    // The permit comes before the body, so that a tenant buffers at most one upload.
    let permit = deployments.begin_upload(&plugin)?;
    let wasm = body.read_with_limit(request.catalog.config.server.max_plugin_size).await?;
    let outcome = deployments.upload(permit, wasm).await?;
    Ok(encode_outcome(plugin, outcome))
}

async fn roll_back_plugin(
    State(deployments): State<Arc<DeploymentService>>,
    AuthorizedPlugin(plugin): AuthorizedPlugin,
    Query(query): Query<RollbackQuery>,
) -> HandlerResult {
    let outcome = deployments.roll_back(&plugin, query.version.as_deref()).await?;
    Ok(encode_outcome(plugin, outcome))
}

async fn remove_plugin(
    State(deployments): State<Arc<DeploymentService>>,
    AuthorizedPlugin(plugin): AuthorizedPlugin,
    _: Query<EmptyQuery>,
) -> HandlerResult {
    let outcome = deployments.remove(&plugin).await?;
    Ok(encode_outcome(plugin, outcome))
}

async fn reject_unknown_action(_: AuthorizedPlugin, Extension(request): Extension<Arc<Request>>) -> HandlerError {
    create_unknown_route_error(&request).into()
}

fn encode_outcome(plugin: PluginId, outcome: DeploymentOutcome) -> Response {
    response::encode_json(&DeploymentResult {
        tenant: plugin.tenant,
        name: plugin.name,
        version: outcome.digest,
        previous: outcome.previous,
        agents: outcome.agents.iter().map(|agent| AgentReport::from(&**agent)).collect(),
    })
}
