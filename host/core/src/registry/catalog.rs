//! An immutable snapshot of every tenant and agent, including each tenant's router and authenticator.

use std::{
    collections::{BTreeMap, HashMap},
    net::IpAddr,
    path::PathBuf,
    sync::Arc,
};

use serde::Serialize;
use warren_host_a2a::{self as a2a, Id, Timestamp};
use warren_host_config::{Card, Config, DEFAULT_TENANT, Name, TenantConfig};
use warren_host_outbound::EgressClient;
use warren_host_sandbox::{BundleSize, MemoryPlan, ResolvedAgentConfig, UsageMeter};
use warren_host_store::Deployment;

use crate::{
    auth::TenantAuthenticator,
    caller::Caller,
    registry::{deployment_index::DeploymentIndex, lazy_router::LazyRouter, plugin_version::PluginVersion},
    routing::{explain::RouteExplanation, query::RouteQuery, route::Route},
};

pub struct Catalog {
    pub config: Arc<Config>,
    /// Always contains the default tenant.
    pub tenants: BTreeMap<Id, Arc<Tenant>>,
    pub problems: Vec<LoadProblem>,
    pub built_at: Timestamp,
    /// The bytes that connections, request bodies and response bodies may hold together.
    pub buffer_memory: u64,
}

pub struct Tenant {
    pub name: Id,
    pub config: Arc<TenantConfig>,
    pub agents: BTreeMap<Id, Arc<Agent>>,
    router: Arc<LazyRouter>,
    authenticator: TenantAuthenticator,
}

pub struct Agent {
    pub config: Arc<ResolvedAgentConfig>,
    pub version: Arc<PluginVersion>,
    pub card: Arc<Card>,
    /// The deployment of this version; `None` for an earlier version that a task still runs on.
    pub deployment: Option<Deployment>,
}

/// A file or setting that could not be applied.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct LoadProblem {
    /// `None` for `warren.toml` as a whole.
    pub tenant: Option<Id>,
    /// The name of a file or an agent.
    pub subject: String,
    pub message: String,
}

/// The mutable state that a catalog is built from.
pub(super) struct CatalogInputs {
    pub config: Arc<Config>,
    pub deployments: DeploymentIndex,
    /// The latest error of each rejected file.
    pub file_problems: BTreeMap<PathBuf, LoadProblem>,
    /// Until the first scan completes, a missing plugin is not a problem: it may not be loaded yet.
    pub is_initial_scan_complete: bool,
}

impl Agent {
    /// Shares the card of `previous`, the agent's entry in the previous catalog, if that is unchanged.
    pub(super) fn new(
        config: ResolvedAgentConfig,
        version: Arc<PluginVersion>,
        deployment: Option<Deployment>,
        previous: Option<&Self>,
    ) -> Self {
        let card = match previous {
            Some(previous) if previous.has_card_inputs(&config, &version) => previous.card.clone(),
            _ => {
                let card = version.manifest.card.resolve(&config.agent, &config.grants.card);
                let equal_agent = previous.filter(|previous| *previous.card == card);
                equal_agent.map_or_else(|| Arc::new(card), |previous| previous.card.clone())
            }
        };
        Self { config: Arc::new(config), version, card, deployment }
    }

    pub fn name(&self) -> &Id {
        &self.config.agent
    }

    /// Takes constant time, whereas resolving a card copies up to megabytes.
    fn has_card_inputs(&self, config: &ResolvedAgentConfig, version: &PluginVersion) -> bool {
        let is_configured = |config: &ResolvedAgentConfig| {
            config.config.tenants.get(&*config.tenant).is_some_and(|tenant| tenant.agents.contains_key(&*config.agent))
        };
        self.version.digest == version.digest
            && (Arc::ptr_eq(&self.config.grants, &config.grants)
                || !is_configured(&self.config) && !is_configured(config))
    }
}

impl Tenant {
    /// Any deployment rebuilds every tenant, so the router (index and embeddings) and the authenticator (JWKS and rate
    /// limiter) are carried over from `previous` if their inputs are unchanged.
    fn new(
        name: Id,
        config: Arc<TenantConfig>,
        agents: BTreeMap<Id, Arc<Agent>>,
        egress: &EgressClient,
        previous: Option<&Self>,
    ) -> Self {
        let cards: Vec<_> = agents.iter().map(|(name, agent)| (name.clone(), agent.card.clone())).collect();
        let default_agent = config.default_agent.as_ref().map(Name::to_arc);
        let router = LazyRouter::reuse_or_create(previous.map(|previous| &previous.router), cards, default_agent);
        let previous_authenticator = previous.map(|previous| &previous.authenticator);
        let authenticator = TenantAuthenticator::new(&name, config.clone(), egress, previous_authenticator);
        Self { name, config, agents, router, authenticator }
    }

    /// Identifies the caller from a bearer token or an API key, and applies `quota.rate`.
    pub fn authenticate(
        &self,
        credential: Option<&str>,
        client_address: IpAddr,
    ) -> impl Future<Output = a2a::Result<Caller>> {
        self.authenticator.authenticate(credential, client_address)
    }

    /// Sums the bundled files of the tenant's own deployments, except `excluded_plugin`. Each version counts once.
    pub(crate) fn sum_bundle_sizes(&self, excluded_plugin: Option<&Id>) -> BundleSize {
        let is_counted =
            |deployment: &Deployment| deployment.tenant == self.name && Some(&deployment.name) != excluded_plugin;
        let agents = self.agents.values().filter(|agent| agent.deployment.as_ref().is_some_and(is_counted));
        let sizes: HashMap<_, _> = agents.map(|agent| (&agent.version.digest, agent.version.bundle_size)).collect();
        sizes.into_values().sum()
    }

    /// The explicit `Send` bound ends the compiler's search of nested futures, which would exceed its recursion limit.
    #[allow(clippy::manual_async_fn)]
    pub(crate) fn route_query(
        &self,
        query: RouteQuery<'_>,
        last_agent: impl Future<Output = a2a::Result<Option<Id>>> + Send,
    ) -> impl Future<Output = a2a::Result<Route>> + Send {
        async move { self.router.get_or_build().await?.route_query(query, last_agent).await }
    }

    /// Returns the route of `query` with the ranking behind it. `last_agent` is awaited only if its rule is reached.
    pub async fn explain_route(
        &self,
        query: RouteQuery<'_>,
        last_agent: impl Future<Output = a2a::Result<Option<Id>>>,
    ) -> a2a::Result<RouteExplanation> {
        self.router.get_or_build().await?.explain_route(query, last_agent).await
    }
}

impl CatalogInputs {
    /// Maps each tenant's agent names to plugin names.
    fn collect_declared_agents(&self) -> BTreeMap<Id, BTreeMap<Id, &str>> {
        let mut agents_by_tenant = BTreeMap::from([(Id::from(DEFAULT_TENANT), BTreeMap::new())]);
        for (plugin, has_version) in self.deployments.iter_plugins() {
            let agents = agents_by_tenant.entry(plugin.tenant.clone()).or_default();
            agents.extend(has_version.then(|| (plugin.name.clone(), &*plugin.name)));
        }
        for (tenant, tenant_config) in &self.config.tenants {
            let agents = agents_by_tenant.entry(tenant.to_arc()).or_default();
            for (name, agent_config) in &tenant_config.agents {
                let file_name = agent_config.plugin.as_deref().unwrap_or(name.as_str());
                agents.insert(name.to_arc(), file_name.trim_start_matches("./").trim_end_matches(".wasm"));
            }
        }
        agents_by_tenant
    }
}

impl Catalog {
    pub(super) fn build(
        inputs: &CatalogInputs,
        meter: &UsageMeter,
        egress: &EgressClient,
        previous: Option<&Self>,
    ) -> Self {
        let config = &inputs.config;
        let mut problems: Vec<_> = inputs.file_problems.values().cloned().collect();
        let mut tenants = BTreeMap::new();
        for (tenant_name, declared_agents) in inputs.collect_declared_agents() {
            let mut report_problem = |subject: &str, message| {
                if inputs.is_initial_scan_complete {
                    problems.push(LoadProblem { tenant: Some(tenant_name.clone()), subject: subject.into(), message });
                }
            };
            let mut agents = BTreeMap::new();
            for (agent_name, plugin_name) in declared_agents {
                let Some((deployment, version)) = inputs.deployments.find_plugin(&tenant_name, plugin_name) else {
                    let message = format!(
                        "there is no plugin {plugin_name}.wasm in the tenant's directory or the served directory"
                    );
                    report_problem(&agent_name, message);
                    continue;
                };
                let agent_config = ResolvedAgentConfig::new(meter, config, &tenant_name, &agent_name);
                let previous_agent = previous.and_then(|catalog| catalog.find_agent(&tenant_name, &agent_name));
                let agent = Agent::new(
                    agent_config,
                    version.clone(),
                    Some(deployment.clone()),
                    previous_agent.map(Arc::as_ref),
                );
                agents.insert(agent_name, Arc::new(agent));
            }
            let tenant_config = config.tenants.get(&*tenant_name).cloned().unwrap_or_default();
            if let Some(default_agent) = tenant_config.default_agent.as_ref().map(Name::as_str)
                && !agents.contains_key(default_agent)
            {
                report_problem(
                    default_agent,
                    format!("`default_agent` is {default_agent:?}, but there is no such agent"),
                );
            }
            let previous_tenant = previous.and_then(|catalog| catalog.tenants.get(&tenant_name)).map(Arc::as_ref);
            let tenant = Tenant::new(tenant_name.clone(), tenant_config, agents, egress, previous_tenant);
            tenants.insert(tenant_name, Arc::new(tenant));
        }
        let buffer_memory = MemoryPlan::detect().get_buffer_bytes(config);
        Self { config: config.clone(), tenants, problems, built_at: Timestamp::now(), buffer_memory }
    }

    pub fn iter_agents(&self) -> impl Iterator<Item = &Arc<Agent>> {
        self.tenants.values().flat_map(|tenant| tenant.agents.values())
    }

    pub(super) fn find_agent(&self, tenant: &Id, name: &Id) -> Option<&Arc<Agent>> {
        self.tenants.get(tenant)?.agents.get(name)
    }

    pub(super) fn log_changes_since(&self, previous: &Self) {
        for agent in self.iter_agents() {
            let tenant = &agent.config.tenant;
            let previous_agent = previous.find_agent(tenant, agent.name());
            if previous_agent.is_none_or(|previous_agent| previous_agent.version.digest != agent.version.digest) {
                tracing::info!(%tenant, agent = %agent.name(), version = agent.version.short_digest(), "serving");
            }
        }
        for agent in previous.iter_agents() {
            if self.find_agent(&agent.config.tenant, agent.name()).is_none() {
                tracing::info!(tenant = %agent.config.tenant, agent = %agent.name(), "removed");
            }
        }
        let new_problems = self.problems.iter().filter(|problem| !previous.problems.contains(problem));
        for LoadProblem { tenant, subject, message } in new_problems {
            match tenant {
                // Logged as a field, which is escaped, because the message may quote untrusted names from the plugin.
                Some(tenant) => tracing::warn!(%tenant, problem = message, "cannot load {subject:?}"),
                None => tracing::warn!("{message}\nThe last valid configuration stays in effect."),
            }
        }
    }
}
