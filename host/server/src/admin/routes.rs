//! Combines the admin API's routes, and applies authentication to all of them.

use std::sync::Arc;

use axum::{
    Extension, Router,
    extract::State,
    middleware::{map_request, map_request_with_state},
};
use http::{HeaderValue, header};
use tower_http::set_header::SetResponseHeaderLayer;
use warren_host_core::{DeploymentService, TaskService};
use warren_host_sandbox::{Admission, LogBuffer};
use warren_host_store::Store;

use super::{erasure, logs, playground, plugins, state, tasks, tenants, unknown_route::reject_unknown_route, usage};
use crate::{
    auth::{AdminAuthenticator, AdminRole},
    dispatcher::Dispatcher,
    request::Request,
    router::HandlerResult,
};

pub(crate) struct AdminServices {
    pub authenticator: AdminAuthenticator,
    pub dispatcher: Arc<Dispatcher>,
    pub tasks: Arc<TaskService>,
    pub deployments: Arc<DeploymentService>,
    pub store: Arc<dyn Store>,
    pub admission: Arc<Admission>,
    pub logs: Arc<LogBuffer>,
}

pub(crate) fn create_routes(services: AdminServices) -> Router {
    let store = services.store.with_reserved_capacity();
    let operator_routes = tasks::create_routes(store.clone(), services.tasks.clone())
        .merge(state::create_routes(store.clone()))
        .merge(erasure::create_routes(store.clone(), services.tasks.clone()))
        .merge(logs::create_routes(services.logs))
        .merge(usage::create_routes(store))
        .merge(playground::create_routes(services.dispatcher, services.tasks))
        .route_layer(map_request(require_operator));
    // These also accept a deploy key, so each handler checks the tenant.
    let tenant_routes = tenants::create_routes(services.admission).merge(plugins::create_routes(services.deployments));
    operator_routes
        .merge(tenant_routes)
        .method_not_allowed_fallback(reject_unknown_route)
        .fallback(reject_unknown_route)
        .layer(SetResponseHeaderLayer::overriding(header::CACHE_CONTROL, HeaderValue::from_static("no-store")))
        .layer(map_request_with_state(services.authenticator, authenticate_request))
}

async fn authenticate_request(
    State(authenticator): State<AdminAuthenticator>,
    Extension(request): Extension<Arc<Request>>,
    mut routed_request: axum::extract::Request,
) -> HandlerResult<axum::extract::Request> {
    routed_request.extensions_mut().insert(authenticator.authenticate(&request)?);
    Ok(routed_request)
}

async fn require_operator(
    Extension(role): Extension<AdminRole>,
    routed_request: axum::extract::Request,
) -> HandlerResult<axum::extract::Request> {
    role.require_operator()?;
    Ok(routed_request)
}
