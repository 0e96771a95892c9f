//! The response to a method or path that the admin API does not have.

use std::sync::Arc;

use axum::Extension;
use warren_host_a2a::{Error, ErrorKind};

use crate::{auth::AdminRole, request::Request, router::HandlerResult};

/// A deploy key gets the same 403 as for a route that needs the admin token.
pub(super) async fn reject_unknown_route(
    Extension(role): Extension<AdminRole>,
    Extension(request): Extension<Arc<Request>>,
) -> HandlerResult {
    role.require_operator()?;
    Err(create_unknown_route_error(&request).into())
}

pub(super) fn create_unknown_route_error(request: &Request) -> Error {
    ErrorKind::NotFound.with_message(format_args!("the admin API has no {} {}", request.head.method, request.path()))
}
