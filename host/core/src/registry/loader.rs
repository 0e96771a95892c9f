//! Plugin versions: validated once, kept in the store, compiled into the code cache and loaded on first use.

use std::{
    collections::HashMap,
    path::Path,
    sync::{Arc, Weak},
    time::Duration,
};

use anyhow::{Context as _, anyhow};
use aws_lc_rs::digest::{SHA256, digest};
use bytes::Bytes;
use parking_lot::Mutex;
use warren_host_a2a::{self as a2a, Id};
use warren_host_budget::{BudgetExhausted, record_refusal};
use warren_host_compiler::{COMPILE_TIMEOUT, check_header};
use warren_host_config::{DEFAULT_TENANT, Manifest};
use warren_host_sandbox::{Admission, Executor, Fault, MemoryPlan, Program, ResolvedAgentConfig, Runtime, Turn};
use warren_host_store::{self as store, Store, StoreError};

use crate::registry::{
    code_cache::CodeCache,
    compiler_pool::{CompilerPermit, CompilerPool},
    load_error::LoadError,
    plugin_version::{PluginMetadata, PluginVersion},
};

/// Enough for thousands of skills. The manifest is held in memory and sent in every card.
const MAX_MANIFEST_BYTES: usize = 2 << 20;

pub struct PluginLoader {
    runtime: Arc<Runtime>,
    executor: Arc<Executor>,
    admission: Arc<Admission>,
    store: Arc<dyn Store>,
    code_cache: CodeCache,
    /// A version stays loaded while an agent or a running turn references it.
    loaded_versions: Mutex<HashMap<Id, Weak<PluginVersion>>>,
    compilers: CompilerPool,
}

pub(super) fn compute_digest(wasm: &[u8]) -> Id {
    hex::encode(digest(&SHA256, wasm)).into()
}

impl PluginLoader {
    pub fn new(
        runtime: Arc<Runtime>,
        executor: Arc<Executor>,
        admission: Arc<Admission>,
        store: Arc<dyn Store>,
        cache_directory: &Path,
    ) -> anyhow::Result<Arc<Self>> {
        Ok(Arc::new(Self {
            code_cache: CodeCache::open(cache_directory, runtime.get_compatibility_hash())?,
            loaded_versions: Mutex::default(),
            compilers: CompilerPool::new(MemoryPlan::detect(), admission.clone()),
            runtime,
            executor,
            admission,
            store,
        }))
    }

    pub(crate) async fn acquire_compiler(
        &self,
        tenant: &Id,
        timeout: Duration,
    ) -> Result<CompilerPermit, BudgetExhausted> {
        self.compilers.acquire_permit(tenant, timeout).await
    }

    /// Compiles and validates a plugin, and stores it if `check_version` passes. Its `describe` export runs under
    /// `agent_config`.
    pub(crate) async fn add_version<E: From<LoadError>>(
        &self,
        permit: CompilerPermit,
        agent_config: ResolvedAgentConfig,
        wasm: Bytes,
        check_version: impl FnOnce(&PluginVersion) -> Result<(), E>,
    ) -> Result<Arc<PluginVersion>, E> {
        let digest = validate_and_hash(&agent_config, wasm.clone()).await?;
        if let Some(version) = self.find_version(&digest).await.map_err(LoadError::from)? {
            check_version(&version)?;
            let _compile_guard = version.lock_compilation().await;
            if version.get_program().is_none() {
                version.set_program(self.map_or_compile_program(&permit, &digest, &wasm).await?);
            }
            return Ok(version.clone());
        }
        let tenant = agent_config.tenant.clone();
        let validate_and_store = async {
            let program = self.map_or_compile_program(&permit, &digest, &wasm).await?;
            let (manifest_json, initial_memory) = self.describe_plugin(agent_config, &program).await?;
            let (metadata_json, version) =
                create_version(&digest, program, manifest_json, initial_memory, wasm.len() as u64)
                    .map_err(LoadError::Plugin)?;
            check_version(&version)?;
            self.store.put_plugin(&tenant, &digest, metadata_json, wasm).await.map_err(LoadError::from)?;
            Ok(self.intern_version(version))
        };
        validate_and_store.await.inspect_err(|_| drop(std::fs::remove_file(self.code_cache.get_path(&digest))))
    }

    /// Runs the `describe` export. Returns the unvalidated manifest and the sandbox's initial memory.
    async fn describe_plugin(
        &self,
        agent_config: ResolvedAgentConfig,
        program: &Arc<Program>,
    ) -> Result<(String, u64), LoadError> {
        let tenant = agent_config.tenant.clone();
        // The sandbox uses the memory of the caller's compiler permit, whose process has exited.
        let permit = self.admission.acquire_describe_permit(&tenant, program.slot_count);
        let permit = permit.ok_or_else(|| record_refusal("sandboxes", &tenant))?;
        let result = self.executor.describe_plugin(program.clone(), Turn::for_describe(agent_config), permit).await;
        result.map_err(|fault| match fault {
            // The tenant's running guests share its CPU time with `describe`.
            Fault::Timeout(_) if self.admission.get_running_count(&tenant) > 0 => {
                LoadError::Host("`describe` timed out while the tenant's tasks were running".into())
            }
            Fault::HostResources(_) => LoadError::Host(fault.to_string()),
            _ => anyhow::Error::new(fault).context("the plugin's `describe` failed").into(),
        })
    }

    pub(crate) async fn find_version(&self, digest: &Id) -> store::Result<Option<Arc<PluginVersion>>> {
        Ok(self.find_versions(vec![digest.clone()]).await?.remove(digest))
    }

    pub(super) async fn find_versions(&self, digests: Vec<Id>) -> store::Result<HashMap<Id, Arc<PluginVersion>>> {
        let mut versions = HashMap::new();
        let mut missing_digests = Vec::new();
        {
            let loaded_versions = self.loaded_versions.lock();
            for digest in digests {
                match loaded_versions.get(&digest).and_then(Weak::upgrade) {
                    Some(version) => drop(versions.insert(digest, version)),
                    None => missing_digests.push(digest),
                }
            }
        }
        if !missing_digests.is_empty() {
            for (digest, metadata_json) in self.store.get_manifests(missing_digests).await? {
                let version =
                    PluginVersion::from_metadata(digest.clone(), &metadata_json).map_err(StoreError::corrupt)?;
                versions.insert(digest, self.intern_version(version));
            }
        }
        Ok(versions)
    }

    fn intern_version(&self, version: PluginVersion) -> Arc<PluginVersion> {
        let mut loaded_versions = self.loaded_versions.lock();
        let entry = loaded_versions.entry(version.digest.clone()).or_default();
        entry.upgrade().unwrap_or_else(|| {
            let version = Arc::new(version);
            *entry = Arc::downgrade(&version);
            version
        })
    }

    /// [`Self::load_program_for_tenant`] for a command that has only the default tenant.
    pub async fn load_program(self: &Arc<Self>, version: &Arc<PluginVersion>) -> a2a::Result<Arc<Program>> {
        self.load_program_for_tenant(&DEFAULT_TENANT.into(), version).await
    }

    /// Returns the version's compiled code, loading it on first use. A compilation counts toward `tenant`'s share.
    pub(crate) async fn load_program_for_tenant(
        self: &Arc<Self>,
        tenant: &Id,
        version: &Arc<PluginVersion>,
    ) -> a2a::Result<Arc<Program>> {
        if let Some(program) = version.get_program() {
            return Ok(program);
        }
        let load_guard = version.get_load_lock(tenant).lock_owned().await;
        let (loader, tenant, version) = (self.clone(), tenant.clone(), version.clone());
        // Spawned so that a client disconnect does not cancel a compilation that other requests wait for.
        let load_task = tokio::spawn(async move {
            let _load_guard = load_guard;
            loader.initialize_program(&tenant, &version).await.map_err(|error| match error {
                LoadError::Plugin(error) => error.context(format!("version {}", version.short_digest())).into(),
                error => error,
            })
        });
        Ok(load_task.await.map_err(LoadError::from)??)
    }

    async fn initialize_program(&self, tenant: &Id, version: &PluginVersion) -> Result<Arc<Program>, LoadError> {
        loop {
            // Waits for a compilation in progress, without occupying a second compiler.
            drop(version.lock_compilation().await);
            if let Some(program) = version.get_program() {
                return Ok(program);
            }
            // The cache entry is absent on a new host and after an upgrade, and may be corrupt.
            if let Ok(program) = self.map_cached_program(&version.digest).await {
                return Ok(version.set_program(program));
            }
            let permit = self.acquire_compiler(tenant, COMPILE_TIMEOUT).await?;
            if let Some(_compile_guard) = version.try_lock_compilation()
                && version.get_program().is_none()
            {
                let wasm = self.store.get_plugin_bytes(&version.digest).await?;
                let wasm = wasm.context("the plugin is no longer stored")?;
                return Ok(version.set_program(self.map_or_compile_program(&permit, &version.digest, &wasm).await?));
            }
        }
    }

    /// Whether the version's first task can start without waiting for the compiler.
    pub(super) fn is_compiled(&self, version: &PluginVersion) -> bool {
        version.get_program().is_some() || self.code_cache.get_path(&version.digest).exists()
    }

    async fn map_or_compile_program(
        &self,
        permit: &CompilerPermit,
        digest: &str,
        wasm: &[u8],
    ) -> Result<Arc<Program>, LoadError> {
        if let Ok(program) = self.map_cached_program(digest).await {
            return Ok(program);
        }
        self.compilers.compile_plugin(permit, wasm, &self.code_cache.get_path(digest)).await?;
        self.map_cached_program(digest).await
    }

    #[allow(unsafe_code)]
    async fn map_cached_program(&self, digest: &str) -> Result<Arc<Program>, LoadError> {
        let runtime = self.runtime.clone();
        let path = self.code_cache.get_path(digest);
        // SAFETY: the cache directory is private, only `compile_component` writes to it, and that never modifies a file
        // in place.
        Ok(Arc::new(tokio::task::spawn_blocking(move || unsafe { runtime.load_program(&path) }).await??))
    }

    /// Evicts unused code from the cache, down to its size limit.
    pub async fn trim_cache(&self) {
        let used_paths = {
            let mut loaded_versions = self.loaded_versions.lock();
            loaded_versions.retain(|_, version| version.strong_count() > 0);
            loaded_versions.keys().map(|digest| self.code_cache.get_path(digest)).collect()
        };
        let code_cache = self.code_cache.clone();
        if let Ok(Err(error)) = tokio::task::spawn_blocking(move || code_cache.evict_unused(&used_paths)).await {
            tracing::warn!("cannot evict unused compiled code: {error}");
        }
    }
}

async fn validate_and_hash(agent_config: &ResolvedAgentConfig, wasm: Bytes) -> Result<Id, LoadError> {
    agent_config.config.server.check_plugin_size(wasm.len() as u64)?;
    check_header(&wasm)?;
    Ok(tokio::task::spawn_blocking(move || compute_digest(&wasm)).await?)
}

/// Validates the manifest. Returns the metadata as JSON, and the version.
fn create_version(
    digest: &Id,
    program: Arc<Program>,
    manifest_json: String,
    initial_memory: u64,
    size: u64,
) -> anyhow::Result<(String, PluginVersion)> {
    anyhow::ensure!(
        manifest_json.len() <= MAX_MANIFEST_BYTES,
        "the manifest is over {MAX_MANIFEST_BYTES} bytes: it has {}",
        manifest_json.len()
    );
    a2a::decode_request::<Manifest>(&manifest_json)
        .map_err(|error| error.detail)
        .and_then(|manifest| manifest.card.validate())
        .map_err(|cause| anyhow!("the manifest is not valid: {cause}"))?;
    let metadata_json = serde_json::to_string(&PluginMetadata {
        manifest: a2a::Json::parse(manifest_json)?,
        initial_memory,
        imports: program.imports.clone(),
        size,
        bundle_size: program.get_bundle_size(),
    })?;
    let version = PluginVersion::from_metadata(digest.clone(), &metadata_json)?;
    version.set_program(program);
    Ok((metadata_json, version))
}
