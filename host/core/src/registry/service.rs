//! Publishes the current catalog snapshot, and rebuilds it when a deployment or the configuration changes.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use arc_swap::ArcSwap;
use bytes::Bytes;
use parking_lot::Mutex;
use warren_host_a2a::{self as a2a, ErrorKind, Id};
use warren_host_compiler::COMPILE_TIMEOUT;
use warren_host_config::Config;
use warren_host_outbound::EgressClient;
use warren_host_sandbox::{Admission, MemoryPlan, ResolvedAgentConfig, StorageAccount, UsageMeter};
use warren_host_store::{self as store, DeploymentSource, Store, TaskRecord};

use crate::registry::{
    catalog::{Agent, Catalog, CatalogInputs, LoadProblem},
    deployment_index::{DeploymentIndex, create_deployment},
    load_error::LoadError,
    loader::PluginLoader,
    plugin_id::PluginId,
    plugin_version::PluginVersion,
};

pub struct Registry {
    loader: Arc<PluginLoader>,
    store: Arc<dyn Store>,
    meter: Arc<UsageMeter>,
    admission: Arc<Admission>,
    /// Passed to the authenticators, which fetch JWKS documents.
    egress: EgressClient,
    catalog: ArcSwap<Catalog>,
    inputs: Mutex<CatalogInputs>,
    /// Serializes refreshes, so that a stale read of the store cannot replace a newer one.
    refresh_lock: tokio::sync::Mutex<()>,
}

impl Registry {
    pub fn new(
        config: Arc<Config>,
        loader: Arc<PluginLoader>,
        store: Arc<dyn Store>,
        meter: Arc<UsageMeter>,
        admission: Arc<Admission>,
        egress: EgressClient,
    ) -> Arc<Self> {
        warn_about_memory_limit(&config, None);
        egress.apply_config(&config);
        let inputs = CatalogInputs {
            config,
            deployments: DeploymentIndex::default(),
            file_problems: BTreeMap::new(),
            is_initial_scan_complete: false,
        };
        Arc::new(Self {
            catalog: ArcSwap::from_pointee(Catalog::build(&inputs, &meter, &egress, None)),
            inputs: Mutex::new(inputs),
            refresh_lock: tokio::sync::Mutex::default(),
            loader,
            store,
            meter,
            admission,
            egress,
        })
    }

    /// Returns the current snapshot. A request uses one snapshot throughout.
    pub fn get_catalog(&self) -> Arc<Catalog> {
        self.catalog.load_full()
    }

    /// Compiles, validates and stores a plugin for `tenant`, without deploying it.
    pub async fn add_version(&self, tenant: &Id, name: &Id, wasm: Bytes) -> Result<Arc<PluginVersion>, LoadError> {
        let permit = self.loader.acquire_compiler(tenant, COMPILE_TIMEOUT).await?;
        self.loader.add_version(permit, self.resolve_agent_config(tenant, name), wasm, |_| Ok(())).await
    }

    pub(crate) fn resolve_agent_config(&self, tenant: &Id, name: &Id) -> ResolvedAgentConfig {
        ResolvedAgentConfig::new(&self.meter, &self.get_catalog().config, tenant, name)
    }

    pub(crate) fn get_storage_account(&self, tenant: &Id) -> Arc<StorageAccount> {
        self.meter.get_storage_account(tenant)
    }

    /// Makes every host serve `version` as the tenant's plugin `name`. `None` removes the plugin.
    pub async fn deploy(&self, tenant: &Id, name: &Id, version: Option<&PluginVersion>) -> store::Result<()> {
        let plugin = PluginId { tenant: tenant.clone(), name: name.clone() };
        self.store.record_deployments(vec![create_deployment(&plugin, version, DeploymentSource::Admin)]).await?;
        self.refresh_deployments().await
    }

    /// Reloads the deployments from the store and rebuilds the catalog.
    pub(crate) async fn refresh_deployments(&self) -> store::Result<()> {
        let _refresh_guard = self.refresh_lock.lock().await;
        let deployments = self.store.list_latest_deployments().await?;
        let digests = deployments.iter().filter_map(|deployment| deployment.digest.clone()).collect();
        let index = DeploymentIndex::new(deployments, &self.loader.find_versions(digests).await?);
        self.rebuild_catalog(|inputs| inputs.deployments = index);
        Ok(())
    }

    /// Returns the task's agent: the current configuration, with the plugin version that the task started on.
    pub(crate) async fn resolve_task_agent(&self, record: &TaskRecord) -> a2a::Result<Arc<Agent>> {
        let tenant = &record.key.owner.tenant;
        let placement = &record.placement;
        let catalog = self.get_catalog();
        if let Some(agent) = catalog.find_agent(tenant, &placement.agent)
            && agent.version.digest == placement.version
        {
            return Ok(agent.clone());
        }
        let version = self.loader.find_version(&placement.version).await?.ok_or_else(|| {
            ErrorKind::Internal.with_message(format_args!(
                "version {:?} of agent {:?}, which the task started on, is no longer stored",
                placement.version, placement.agent
            ))
        })?;
        let agent_config = ResolvedAgentConfig::new(&self.meter, &catalog.config, tenant, &placement.agent);
        Ok(Arc::new(Agent::new(agent_config, version, None, None)))
    }

    pub(super) fn query_deployments<T>(&self, query: impl FnOnce(&DeploymentIndex) -> T) -> T {
        query(&self.inputs.lock().deployments)
    }

    /// Takes effect at the next rebuild of the catalog.
    pub(super) fn set_file_problem(&self, path: &Path, problem: Option<LoadProblem>) {
        let file_problems = &mut self.inputs.lock().file_problems;
        match problem {
            Some(problem) => file_problems.insert(path.to_owned(), problem),
            None => file_problems.remove(path),
        };
    }

    /// Applies the result of loading the configuration file at `path`. An error keeps the current configuration.
    pub(super) fn apply_config(&self, path: &Path, load_result: anyhow::Result<Config>) {
        self.rebuild_catalog(|inputs| match load_result {
            Ok(mut config) => {
                inputs.file_problems.remove(path);
                if config.retain_startup_settings(&inputs.config) {
                    tracing::warn!(
                        "changes to `store` and to [telemetry] other than `sample`, and turning `tls` on or off, apply at the next start"
                    );
                }
                warn_about_memory_limit(&config, Some(&inputs.config));
                inputs.config = Arc::new(config);
            }
            Err(error) => {
                let problem =
                    LoadProblem { tenant: None, subject: path.display().to_string(), message: format!("{error:#}") };
                inputs.file_problems.insert(path.to_owned(), problem);
            }
        });
    }

    pub(super) fn complete_initial_scan(&self) {
        self.rebuild_catalog(|inputs| inputs.is_initial_scan_complete = true);
    }

    fn rebuild_catalog(&self, update_inputs: impl FnOnce(&mut CatalogInputs)) {
        let mut inputs = self.inputs.lock();
        update_inputs(&mut inputs);
        self.egress.apply_config(&inputs.config);
        let previous = self.get_catalog();
        let catalog = Arc::new(Catalog::build(&inputs, &self.meter, &self.egress, Some(&previous)));
        self.catalog.store(catalog.clone());
        catalog.log_changes_since(&previous);
        self.egress.set_shared(catalog.tenants.len() > 1);
        self.admission.reconfigure(&catalog.config);
        for tenant in catalog.tenants.values() {
            self.get_storage_account(&tenant.name).set_bundled_bytes(tenant.sum_bundle_sizes(None).file_bytes);
        }
    }
}

fn warn_about_memory_limit(config: &Config, previous_config: Option<&Config>) {
    if previous_config.is_none_or(|previous_config| previous_config.server.memory != config.server.memory)
        && let Some(warning) = MemoryPlan::detect().find_config_warning(config)
    {
        tracing::warn!("{warning}");
    }
}
