//! `/admin/route` and `/admin/playground`: requests to an A2A base, with the operator as the caller.

use std::sync::Arc;

use axum::{Extension, Router, extract::State, routing::post};
use warren_host_a2a as a2a;
use warren_host_core::TaskService;

use super::unknown_route::create_unknown_route_error;
use crate::{
    auth,
    base::Base,
    body::{self, RequestBody},
    dispatcher::Dispatcher,
    jsonrpc,
    request::Request,
    response,
    router::HandlerResult,
};

pub(super) fn create_routes(dispatcher: Arc<Dispatcher>, tasks: Arc<TaskService>) -> Router {
    let route_handler = post(explain_route).with_state(tasks);
    let playground_handler = post(call_agent).with_state(dispatcher);
    Router::new()
        .route("/admin/route", route_handler.clone())
        .route("/admin/route/{*base}", route_handler)
        .route("/admin/playground", playground_handler.clone())
        .route("/admin/playground/{*base}", playground_handler)
}

async fn explain_route(
    State(tasks): State<Arc<TaskService>>,
    Extension(request): Extension<Arc<Request>>,
    body: RequestBody,
) -> HandlerResult {
    let context = auth::create_operator_context(&request, parse_base(&request, "/admin/route")?)?;
    let params = a2a::decode_request(body::decode_utf8(&body.read_bytes().await?)?)?;
    Ok(response::encode_json(&tasks.explain_route(&context, &params).await?))
}

async fn call_agent(
    State(dispatcher): State<Arc<Dispatcher>>,
    Extension(request): Extension<Arc<Request>>,
    body: RequestBody,
) -> HandlerResult {
    let base = parse_base(&request, "/admin/playground")?;
    let context = auth::create_operator_context(&request, base);
    Ok(jsonrpc::handle_request(&dispatcher, &request, base, context, body).await)
}

fn parse_base<'a>(request: &'a Request, prefix: &str) -> a2a::Result<Base<'a>> {
    match request.path().strip_prefix(prefix).map(Base::from_path) {
        Some((base, "")) => Ok(base),
        _ => Err(create_unknown_route_error(request)),
    }
}
