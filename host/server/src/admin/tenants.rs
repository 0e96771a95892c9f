//! `GET /admin/tenants`.

use std::sync::Arc;

use axum::{Extension, Router, extract::State, routing::get};
use warren_host_config::Config;
use warren_host_core::Tenant;
use warren_host_sandbox::{self as sandbox, Admission};

use super::query::Query;
use crate::{
    admin_api::{AgentReport, HostInfo, OidcSummary, Overview, Problem, Role, TenantLoad, TenantQuery, TenantReport},
    auth::AdminRole,
    base::Base,
    request::Request,
    response,
    router::HandlerResult,
};

pub(super) fn create_routes(admission: Arc<Admission>) -> Router {
    Router::new().route("/admin/tenants", get(get_overview)).with_state(admission)
}

async fn get_overview(
    State(admission): State<Arc<Admission>>,
    Extension(role): Extension<AdminRole>,
    Extension(request): Extension<Arc<Request>>,
    Query(query): Query<TenantQuery>,
) -> HandlerResult {
    let catalog = &request.catalog;
    let tenant_filter = query.tenant.as_deref();
    if let Some(tenant) = tenant_filter {
        role.require_tenant(&catalog.config, tenant)?;
        Base { tenant, agent: None }.find_tenant(catalog)?;
    }
    let is_operator = role == AdminRole::Operator;
    let is_visible = |tenant: &str| {
        tenant_filter.is_none_or(|expected| expected == tenant) && role.can_access(&catalog.config, tenant)
    };
    let loads = admission.get_tenant_loads();
    let tenants = catalog.tenants.values().filter(|tenant| is_visible(&tenant.name)).map(|tenant| {
        build_tenant_report(&catalog.config, tenant, loads.iter().find(|load| load.tenant == tenant.name))
    });
    let problems = catalog
        .problems
        .iter()
        .filter(|problem| problem.tenant.as_deref().map_or(is_operator, is_visible))
        .cloned()
        .map(|problem| Problem { tenant: problem.tenant, subject: problem.subject, message: problem.message });
    Ok(response::encode_json(&Overview {
        role: if is_operator { Role::Operator } else { Role::Deployer },
        host: is_operator.then(|| HostInfo {
            version: env!("CARGO_PKG_VERSION").into(),
            slots: admission.slot_count(),
            store: if catalog.config.server.store.is_some() { "postgres" } else { "sqlite" }.into(),
        }),
        problems: problems.collect(),
        tenants: tenants.collect(),
    }))
}

fn build_tenant_report(host_config: &Config, tenant: &Tenant, load: Option<&sandbox::TenantLoad>) -> TenantReport {
    let config = &tenant.config;
    let load = load.map(|load| TenantLoad { running: load.running, queued: load.queued, memory: load.memory });
    TenantReport {
        name: tenant.name.clone(),
        path: Base { tenant: &tenant.name, agent: None }.to_path(),
        public: config.public,
        keys: config.keys.keys().map(ToString::to_string).collect(),
        oidc: config
            .oidc
            .as_ref()
            .map(|oidc| OidcSummary { issuer: oidc.issuer.clone(), audience: oidc.audiences.join(", ") }),
        has_deploy_key: config.deploy_key.is_some(),
        default_agent: config.default_agent.as_ref().map(ToString::to_string),
        retention_seconds: config.retention.or(host_config.server.retention).map(|retention| retention.0.as_secs()),
        quota: config.quota.into(),
        load: load.unwrap_or_default(),
        agents: tenant.agents.values().map(|agent| AgentReport::from(&**agent)).collect(),
    }
}
