//! The first step of every request to a tenant.

use warren_host_a2a as a2a;
use warren_host_core::RequestContext;

use crate::{auth, base::Base, request::Request};

/// Authenticates a request to `base`, and counts it toward the tenant's share of open requests.
pub(crate) async fn admit_caller(request: &Request, base: Base<'_>) -> a2a::Result<RequestContext> {
    let context = auth::authenticate_caller(request, base).await?;
    request.lease.admit_tenant(&context.tenant)?;
    Ok(context)
}
