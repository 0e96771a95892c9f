//! The latest deployments of each plugin.

use std::{collections::HashMap, sync::Arc};

use warren_host_a2a::{Id, Timestamp};
use warren_host_config::DEFAULT_TENANT;
use warren_host_store::{Deployment, DeploymentSource};

use crate::registry::{plugin_id::PluginId, plugin_version::PluginVersion};

#[derive(Clone)]
struct ResolvedDeployment {
    deployment: Deployment,
    /// `None` for a removal, or if the version is no longer stored.
    version: Option<Arc<PluginVersion>>,
}

#[derive(Default)]
pub(super) struct DeploymentIndex {
    latest: HashMap<PluginId, ResolvedDeployment>,
    latest_from_directory: HashMap<PluginId, ResolvedDeployment>,
}

impl DeploymentIndex {
    pub fn new(oldest_first: Vec<Deployment>, versions: &HashMap<Id, Arc<PluginVersion>>) -> Self {
        let mut index = Self::default();
        for deployment in oldest_first {
            let plugin = PluginId { tenant: deployment.tenant.clone(), name: deployment.name.clone() };
            let version = deployment.digest.as_ref().and_then(|digest| versions.get(digest).cloned());
            let resolved = ResolvedDeployment { deployment, version };
            if resolved.deployment.source == DeploymentSource::Folder {
                index.latest_from_directory.insert(plugin.clone(), resolved.clone());
            }
            index.latest.insert(plugin, resolved);
        }
        index
    }

    pub fn contains_plugin(&self, plugin: &PluginId) -> bool {
        self.latest.contains_key(plugin)
    }

    /// Yields every plugin that was ever deployed, and whether it has a version to serve.
    pub fn iter_plugins(&self) -> impl Iterator<Item = (&PluginId, bool)> {
        self.latest.iter().map(|(plugin, resolved)| (plugin, resolved.version.is_some()))
    }

    /// Finds the tenant's own plugin, or else a file at the top level of the plugin directory. Never returns another
    /// tenant's upload, since a deploy key must affect one tenant only.
    pub fn find_plugin(&self, tenant: &Id, name: &str) -> Option<(&Deployment, &Arc<PluginVersion>)> {
        let own = self.latest.get(&PluginId { tenant: tenant.clone(), name: name.into() });
        let shared = self.latest_from_directory.get(&PluginId { tenant: DEFAULT_TENANT.into(), name: name.into() });
        let mut candidates = own.into_iter().chain(shared.filter(|_| &**tenant != DEFAULT_TENANT));
        candidates.find_map(|resolved| Some((&resolved.deployment, resolved.version.as_ref()?)))
    }

    /// Whether `digest` is the version that the plugin directory last deployed.
    pub fn is_directory_version(&self, plugin: &PluginId, digest: &Id) -> bool {
        let version = self.latest_from_directory.get(plugin).and_then(|resolved| resolved.version.as_ref());
        version.is_some_and(|version| version.digest == *digest)
    }

    /// Returns the deployments that record the deletion of the plugin's file. An upload that has since replaced the
    /// file stays deployed, but for its own tenant only.
    pub fn plan_file_removal(&self, plugin: &PluginId) -> Vec<Deployment> {
        if self.latest_from_directory.get(plugin).is_none_or(|resolved| resolved.deployment.digest.is_none()) {
            return Vec::new();
        }
        let mut deployments = vec![create_deployment(plugin, None, DeploymentSource::Folder)];
        if let Some(ResolvedDeployment { deployment, version: Some(version) }) = self.latest.get(plugin)
            && deployment.source == DeploymentSource::Admin
        {
            deployments.push(create_deployment(plugin, Some(version), DeploymentSource::Admin));
        }
        deployments
    }
}

pub(super) fn create_deployment(
    plugin: &PluginId,
    version: Option<&PluginVersion>,
    source: DeploymentSource,
) -> Deployment {
    let digest = version.map(|version| version.digest.clone());
    Deployment { tenant: plugin.tenant.clone(), name: plugin.name.clone(), digest, source, at: Timestamp::now() }
}
