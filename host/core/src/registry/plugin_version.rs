//! One version of a plugin, and the metadata that the store keeps for it.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, MutexGuard};
use warren_host_a2a::Id;
use warren_host_config::Manifest;
use warren_host_sandbox::{BundleSize, Program};

pub struct PluginVersion {
    /// The SHA-256 of the component, in hex.
    pub digest: Id,
    pub manifest: Manifest,
    /// The initial memory of a sandbox, in bytes.
    pub initial_memory: u64,
    pub imports: Vec<String>,
    pub size: u64,
    pub(crate) bundle_size: BundleSize,
    program: OnceLock<Arc<Program>>,
    compile_lock: Mutex<()>,
    load_locks: parking_lot::Mutex<HashMap<Id, Arc<Mutex<()>>>>,
}

/// Collected when a version is added, and stored as JSON with the manifest verbatim.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct PluginMetadata<M> {
    pub manifest: M,
    pub initial_memory: u64,
    pub imports: Vec<String>,
    pub size: u64,
    /// Absent in the metadata of earlier releases.
    #[serde(default)]
    pub bundle_size: BundleSize,
}

impl PluginVersion {
    pub(super) fn from_metadata(digest: Id, metadata_json: &str) -> serde_json::Result<Self> {
        let PluginMetadata { manifest, initial_memory, imports, size, bundle_size } =
            serde_json::from_str(metadata_json)?;
        Ok(Self {
            digest,
            manifest,
            initial_memory,
            imports,
            size,
            bundle_size,
            program: OnceLock::new(),
            compile_lock: Mutex::default(),
            load_locks: parking_lot::Mutex::default(),
        })
    }

    pub fn short_digest(&self) -> &str {
        self.digest.get(..12).unwrap_or(&self.digest)
    }

    pub(super) fn get_program(&self) -> Option<Arc<Program>> {
        self.program.get().cloned()
    }

    /// Returns the program that was set first.
    pub(super) fn set_program(&self, program: Arc<Program>) -> Arc<Program> {
        self.program.get_or_init(|| program).clone()
    }

    /// Held while the version compiles.
    pub(super) fn lock_compilation(&self) -> impl Future<Output = MutexGuard<'_, ()>> {
        self.compile_lock.lock()
    }

    pub(super) fn try_lock_compilation(&self) -> Option<MutexGuard<'_, ()>> {
        self.compile_lock.try_lock().ok()
    }

    /// Held while `tenant` loads the version. Tenants can share a version, and each waits for a compiler separately.
    pub(super) fn get_load_lock(&self, tenant: &Id) -> Arc<Mutex<()>> {
        self.load_locks.lock().entry(tenant.clone()).or_default().clone()
    }
}
