//! Uploads, lists, rolls back and removes the versions of a tenant's plugin.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use bytes::Bytes;
use warren_host_a2a::{ErrorKind, Id};
use warren_host_config::Quota;
use warren_host_sandbox::BundleSize;
use warren_host_store::{Deployment, DeploymentSource, Store};

use crate::{
    deployment::{
        error::DeploymentError,
        storage_check::StorageUsage,
        upload_limiter::{UploadLimiter, UploadPermit},
    },
    registry::{
        catalog::Agent, loader::PluginLoader, plugin_id::PluginId, plugin_version::PluginVersion, service::Registry,
    },
};

/// The number of deployments that the history lists and a rollback can choose from.
const MAX_HISTORY_LENGTH: u32 = 200;

/// An upload holds its body in memory, and its client's connection, while it waits.
const COMPILER_PERMIT_TIMEOUT: Duration = Duration::from_secs(60);

/// Each agent keeps its card in memory, and one stored plugin can be uploaded under any number of names.
const DEFAULT_AGENT_QUOTA: usize = 100;

type Result<T> = std::result::Result<T, DeploymentError>;

pub struct DeploymentRecord {
    pub deployment: Deployment,
    /// `None` for a removal, or if the version is no longer stored.
    pub version: Option<Arc<PluginVersion>>,
}

pub struct DeploymentOutcome {
    /// The digest now served; `None` after a removal.
    pub digest: Option<Id>,
    /// The digest served before.
    pub previous: Option<Id>,
    /// The tenant's agents that run the plugin.
    pub agents: Vec<Arc<Agent>>,
}

pub struct DeploymentService {
    registry: Arc<Registry>,
    loader: Arc<PluginLoader>,
    store: Arc<dyn Store>,
    upload_limiter: UploadLimiter,
}

impl DeploymentService {
    pub fn new(registry: Arc<Registry>, loader: Arc<PluginLoader>, store: Arc<dyn Store>) -> Arc<Self> {
        Arc::new(Self { registry, loader, store, upload_limiter: UploadLimiter::default() })
    }

    /// Newest first, and never empty.
    pub async fn list_history(&self, plugin: &PluginId) -> Result<Vec<DeploymentRecord>> {
        let mut records = Vec::new();
        for deployment in self.load_history(plugin).await? {
            let version = match &deployment.digest {
                Some(digest) => self.loader.find_version(digest).await?,
                None => None,
            };
            records.push(DeploymentRecord { deployment, version });
        }
        Ok(records)
    }

    /// Call this before reading the request body, so that a tenant buffers at most one upload.
    pub fn begin_upload<'a>(&'a self, plugin: &'a PluginId) -> Result<UploadPermit<'a>> {
        self.upload_limiter.try_acquire(plugin)
    }

    pub async fn upload(&self, permit: UploadPermit<'_>, wasm: Bytes) -> Result<DeploymentOutcome> {
        let plugin = permit.plugin();
        self.check_agent_quota(plugin)?;
        // Without a quota, this checks only the tenant's share of a nearly full disk.
        self.registry
            .get_storage_account(&plugin.tenant)
            .check_quota(&Quota::default())
            .map_err(DeploymentError::Host)?;
        let usage = self.load_storage_usage(plugin).await?;
        usage.check_addition(wasm.len() as u64, BundleSize::default())?;
        // Acquired only after the body is read, so that a slow client occupies no compiler.
        let compiler_permit = self.loader.acquire_compiler(&plugin.tenant, COMPILER_PERMIT_TIMEOUT).await;
        let compiler_permit = compiler_permit.map_err(|error| DeploymentError::Host(error.into()))?;
        let agent_config = self.registry.resolve_agent_config(&plugin.tenant, &plugin.name);
        let check_version = |version: &PluginVersion| usage.check_addition(version.size, version.bundle_size);
        let version = self.loader.add_version(compiler_permit, agent_config, wasm, check_version).await?;
        self.activate_version(plugin, Some(version)).await
    }

    /// Deploys the version whose digest starts with `prefix` or, without one, the newest that is not being served.
    pub async fn roll_back(&self, plugin: &PluginId, prefix: Option<&str>) -> Result<DeploymentOutcome> {
        let history = self.load_history(plugin).await?;
        let digest = select_rollback_digest(&plugin.name, &history, prefix)?;
        let version = self.loader.find_version(digest).await?;
        let version = version
            .ok_or_else(|| DeploymentError::VersionPurged { name: plugin.name.clone(), digest: digest.clone() })?;
        let current_version = match get_current_digest(&history) {
            Some(digest) => self.loader.find_version(digest).await?,
            None => None,
        };
        let current_bundle = current_version.as_ref().map(|version| version.bundle_size).unwrap_or_default();
        let is_bundle_larger = version.bundle_size.file_bytes > current_bundle.file_bytes
            || version.bundle_size.index_bytes > current_bundle.index_bytes;
        // Adding an agent or bundled files needs a quota check, which must not race with an upload.
        let is_growing = current_version.is_none() || is_bundle_larger;
        let _upload_permit = is_growing.then(|| self.begin_upload(plugin)).transpose()?;
        self.check_agent_quota(plugin)?;
        if is_bundle_larger {
            self.load_storage_usage(plugin).await?.check_addition(0, version.bundle_size)?;
        }
        // A version that no longer loads must not replace a working one.
        self.loader.load_program_for_tenant(&plugin.tenant, &version).await.map_err(DeploymentError::Host)?;
        self.activate_version(plugin, Some(version)).await
    }

    pub async fn remove(&self, plugin: &PluginId) -> Result<DeploymentOutcome> {
        self.load_history(plugin).await?;
        self.activate_version(plugin, None).await
    }

    fn check_agent_quota(&self, plugin: &PluginId) -> Result<()> {
        let catalog = self.registry.get_catalog();
        let Some(tenant) = catalog.tenants.get(&plugin.tenant) else { return Ok(()) };
        let agent_count = tenant.agents.len();
        let quota = tenant.config.quota.agents.unwrap_or(DEFAULT_AGENT_QUOTA);
        if agent_count < quota || tenant.agents.values().any(|agent| runs_plugin(agent, plugin)) {
            return Ok(());
        }
        Err(DeploymentError::AgentQuotaExceeded { agent_count, quota })
    }

    async fn load_storage_usage(&self, plugin: &PluginId) -> Result<StorageUsage> {
        let catalog = self.registry.get_catalog();
        let tenant = catalog.tenants.get(&plugin.tenant);
        let quota = tenant.and_then(|tenant| tenant.config.quota.storage);
        let bundles = tenant.map(|tenant| tenant.sum_bundle_sizes(Some(&plugin.name))).unwrap_or_default();
        let bytes_by_tenant = if quota.is_some() { self.store.get_storage_bytes().await? } else { Vec::new() };
        let stored_bytes =
            bytes_by_tenant.iter().find(|(name, _)| *name == plugin.tenant).map_or(0, |(_, bytes)| *bytes);
        Ok(StorageUsage { quota, stored_bytes, bundles })
    }

    /// Newest first. Fails if the plugin was never deployed.
    async fn load_history(&self, PluginId { tenant, name }: &PluginId) -> Result<Vec<Deployment>> {
        let history = self.store.list_deployment_history(tenant, name, MAX_HISTORY_LENGTH).await?;
        if history.is_empty() {
            return Err(DeploymentError::PluginNotFound { tenant: tenant.clone(), name: name.clone() });
        }
        Ok(history)
    }

    /// `None` removes the plugin.
    async fn activate_version(
        &self,
        plugin: &PluginId,
        version: Option<Arc<PluginVersion>>,
    ) -> Result<DeploymentOutcome> {
        let PluginId { tenant, name } = plugin;
        let digest = version.as_ref().map(|version| version.digest.clone());
        let history = self.store.list_deployment_history(tenant, name, 1).await?;
        let is_duplicate =
            history.first().is_some_and(|latest| latest.source == DeploymentSource::Admin && latest.digest == digest);
        let registry = self.registry.clone();
        let owned_plugin = plugin.clone();
        // Spawned so that a client disconnect cannot cancel it between the store write and the catalog refresh.
        let activation = tokio::spawn(async move {
            if is_duplicate {
                registry.refresh_deployments().await
            } else {
                registry.deploy(&owned_plugin.tenant, &owned_plugin.name, version.as_deref()).await
            }
        });
        activation.await.map_err(|_| DeploymentError::Host(ErrorKind::Internal.into()))??;
        tracing::info!(%tenant, plugin = %name, version = digest.as_deref(), "deployed through the admin API");
        let catalog = self.registry.get_catalog();
        let agents = catalog.tenants.get(tenant).into_iter().flat_map(|tenant| tenant.agents.values());
        let agents = agents.filter(|agent| runs_plugin(agent, plugin)).cloned().collect();
        Ok(DeploymentOutcome { digest, previous: get_current_digest(&history).cloned(), agents })
    }
}

fn runs_plugin(agent: &Agent, plugin: &PluginId) -> bool {
    agent.deployment.as_ref().is_some_and(|deployment| deployment.name == plugin.name)
}

fn get_current_digest(newest_first: &[Deployment]) -> Option<&Id> {
    newest_first.first()?.digest.as_ref()
}

/// Searches only the plugin's own history, so that a digest cannot select another tenant's code.
fn select_rollback_digest<'a>(name: &Id, newest_first: &'a [Deployment], prefix: Option<&str>) -> Result<&'a Id> {
    let mut digests = newest_first.iter().filter_map(|deployment| deployment.digest.as_ref());
    let Some(prefix) = prefix.map(str::to_ascii_lowercase) else {
        let earlier_digest = digests.find(|digest| Some(*digest) != get_current_digest(newest_first));
        return earlier_digest.ok_or_else(|| DeploymentError::NoEarlierVersion { name: name.clone() });
    };
    let matches: BTreeSet<_> = digests.filter(|digest| digest.starts_with(&prefix)).collect();
    if matches.len() > 1 {
        return Err(DeploymentError::AmbiguousVersion { prefix, match_count: matches.len() });
    }
    matches.into_iter().next().ok_or_else(|| DeploymentError::VersionNotFound { name: name.clone(), prefix })
}

#[cfg(test)]
mod tests {
    use warren_host_a2a::Timestamp;

    use super::*;

    /// `None` in `digests` is a removal.
    fn select_digest(digests: &[Option<&str>], prefix: Option<&str>) -> Result<String> {
        let name = Id::from("echo");
        let create_deployment = |digest: &Option<&str>| Deployment {
            tenant: "default".into(),
            name: name.clone(),
            digest: digest.map(Into::into),
            source: DeploymentSource::Admin,
            at: Timestamp::now(),
        };
        let history: Vec<_> = digests.iter().map(create_deployment).collect();
        select_rollback_digest(&name, &history, prefix).map(|digest| digest.to_string())
    }

    #[test]
    fn rollback_without_prefix_selects_newest_inactive_digest() {
        assert_eq!(select_digest(&[Some("aa"), Some("aa"), None, Some("bb"), Some("cc")], None).unwrap(), "bb");
        assert_eq!(select_digest(&[None, Some("aa")], None).unwrap(), "aa");
        assert!(matches!(select_digest(&[Some("aa")], None), Err(DeploymentError::NoEarlierVersion { .. })));
    }

    #[test]
    fn rollback_prefix_must_match_exactly_one_digest() {
        let digests = [Some("ab1"), Some("ab2"), Some("ab1")];
        assert_eq!(select_digest(&digests, Some("AB1")).unwrap(), "ab1");
        assert!(matches!(
            select_digest(&digests, Some("ab")),
            Err(DeploymentError::AmbiguousVersion { match_count: 2, .. })
        ));
        assert!(matches!(select_digest(&digests, Some("c")), Err(DeploymentError::VersionNotFound { .. })));
    }
}
