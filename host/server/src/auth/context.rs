//! Builds the [`RequestContext`] that every A2A operation takes.

use std::{collections::BTreeSet, sync::Arc};

use warren_host_a2a::{self as a2a, Version};
use warren_host_core::{Caller, RequestContext, Tenant};

use super::{client_address::get_client_address, exposure::check_reachable};
use crate::{base::Base, request::Request};

/// Cannot collide with another caller: an API key's name has no `@`, and a token's name starts with `http`.
const OPERATOR_NAME: &str = "@operator";

/// Authenticates a request to `base` with the tenant's credentials.
pub(crate) async fn authenticate_caller(request: &Request, base: Base<'_>) -> a2a::Result<RequestContext> {
    let tenant = base.find_tenant(&request.catalog)?;
    check_reachable(request, tenant)?;
    let caller = tenant.authenticate(request.get_credential(), get_client_address(request)).await?;
    create_context(request, base, tenant, caller)
}

/// For a request that is already authenticated with the admin token. The operator has every skill's scopes.
pub(crate) fn create_operator_context(request: &Request, base: Base<'_>) -> a2a::Result<RequestContext> {
    let tenant = base.find_tenant(&request.catalog)?;
    let skills = tenant.agents.values().flat_map(|agent| &agent.card.skills);
    let scopes: BTreeSet<_> = skills.flat_map(|skill| &skill.scopes).collect();
    let caller = Caller {
        name: OPERATOR_NAME.into(),
        scopes: scopes.into_iter().cloned().collect(),
        is_public_anonymous: false,
    };
    create_context(request, base, tenant, caller)
}

fn create_context(
    request: &Request,
    base: Base<'_>,
    tenant: &Arc<Tenant>,
    caller: Caller,
) -> a2a::Result<RequestContext> {
    Ok(RequestContext {
        catalog: request.catalog.clone(),
        agent: base.find_agent(tenant)?.cloned(),
        tenant: tenant.clone(),
        caller,
        version: Version::V1,
        extensions: request.parse_extensions(),
        delegation: None,
    })
}
