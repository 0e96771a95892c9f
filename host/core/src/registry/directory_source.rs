//! Records the files of the plugin directory as deployments.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use warren_host_store::{DeploymentSource, Store};

use crate::registry::{
    deployment_index::create_deployment,
    directory_scan::FileFingerprint,
    load_error::LoadError,
    loader::{PluginLoader, compute_digest},
    plugin_id::PluginId,
    plugin_version::PluginVersion,
    service::Registry,
};

/// A file waits behind all of its tenant's other files. After this timeout, a later scan retries it.
const COMPILER_PERMIT_TIMEOUT: Duration = Duration::from_hours(1);

pub(super) enum SyncOutcome {
    /// The file's version was already deployed, or its removal is recorded.
    UpToDate,
    /// The reference keeps the compiled code loaded until the catalog holds the version.
    Deployed(Arc<PluginVersion>),
    ModifiedDuringRead,
}

pub(super) struct DirectorySource {
    registry: Arc<Registry>,
    loader: Arc<PluginLoader>,
    store: Arc<dyn Store>,
    root: PathBuf,
}

impl DirectorySource {
    pub fn new(registry: Arc<Registry>, loader: Arc<PluginLoader>, store: Arc<dyn Store>, root: PathBuf) -> Arc<Self> {
        Arc::new(Self { registry, loader, store, root })
    }

    pub fn has_deployment(&self, file: &Path) -> bool {
        PluginId::from_path(file)
            .is_ok_and(|plugin| self.registry.query_deployments(|index| index.contains_plugin(&plugin)))
    }

    /// `file` is relative to the plugin directory, and `fingerprint` is `None` if it was deleted.
    pub async fn sync_file(&self, file: &Path, fingerprint: Option<FileFingerprint>) -> Result<SyncOutcome, LoadError> {
        match fingerprint {
            Some(fingerprint) => self.deploy_file(file, fingerprint).await,
            None => self.undeploy_file(file).await,
        }
    }

    /// Skips the version that the directory last deployed: touching a file must not revert a later upload or removal.
    async fn deploy_file(&self, file: &Path, fingerprint: FileFingerprint) -> Result<SyncOutcome, LoadError> {
        let plugin = PluginId::from_path(file)?;
        self.registry.get_catalog().config.server.check_plugin_size(fingerprint.get_size())?;
        let permit = self.loader.acquire_compiler(&plugin.tenant, COMPILER_PERMIT_TIMEOUT).await?;
        let path = self.root.join(file);
        let read_task = tokio::task::spawn_blocking(move || {
            let read_result = fs::read(&path).map(|wasm| (compute_digest(&wasm), wasm));
            (FileFingerprint::from_path(&path) == Some(fingerprint)).then_some(read_result)
        });
        let Some(read_result) = read_task.await? else {
            return Ok(SyncOutcome::ModifiedDuringRead);
        };
        let (digest, wasm) = read_result.map_err(|error| match error.kind() {
            // Changing the file's mode or owner changes its fingerprint, so it is read again then.
            io::ErrorKind::PermissionDenied => anyhow::Error::new(error).context("the file cannot be read").into(),
            _ => LoadError::Host(format!("the file cannot be read: {error}")),
        })?;
        if self.registry.query_deployments(|index| index.is_directory_version(&plugin, &digest)) {
            return Ok(SyncOutcome::UpToDate);
        }
        let agent_config = self.registry.resolve_agent_config(&plugin.tenant, &plugin.name);
        let version = self.loader.add_version::<LoadError>(permit, agent_config, wasm.into(), |_| Ok(())).await?;
        let deployment = create_deployment(&plugin, Some(&version), DeploymentSource::Folder);
        self.store.record_deployments(vec![deployment]).await?;
        Ok(SyncOutcome::Deployed(version))
    }

    async fn undeploy_file(&self, file: &Path) -> Result<SyncOutcome, LoadError> {
        let Ok(plugin) = PluginId::from_path(file) else { return Ok(SyncOutcome::UpToDate) };
        let deployments = self.registry.query_deployments(|index| index.plan_file_removal(&plugin));
        if !deployments.is_empty() {
            self.store.record_deployments(deployments).await?;
        }
        Ok(SyncOutcome::UpToDate)
    }
}
