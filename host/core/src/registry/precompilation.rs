//! Compiles the versions that another host deployed or an upgrade invalidated, before their first task needs them.

use std::sync::Arc;

use futures::future::join_all;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    readiness::UnreadyGuard,
    registry::{catalog::Catalog, loader::PluginLoader},
};

/// Tenants compile concurrently, each one version at a time, which leaves it a compiler for a first call. Then trims the
/// code cache.
pub(super) fn spawn_precompilation(loader: Arc<PluginLoader>, catalog: Arc<Catalog>) -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(tokio::spawn(async move {
        compile_missing_versions(&loader, &catalog).await;
        loader.trim_cache().await;
    }))
}

/// Keeps a starting host unready until it has tried to compile every version of `catalog`. Later deployments do not
/// affect readiness, or one tenant could take every host out of service.
pub(super) fn spawn_warm_up(loader: Arc<PluginLoader>, catalog: Arc<Catalog>) -> Option<AbortOnDropHandle<()>> {
    if catalog.iter_agents().all(|agent| loader.is_compiled(&agent.version)) {
        return None;
    }
    let unready_guard = UnreadyGuard::new("this host is compiling the deployed plugins".into());
    Some(AbortOnDropHandle::new(tokio::spawn(async move {
        compile_missing_versions(&loader, &catalog).await;
        drop(unready_guard);
    })))
}

async fn compile_missing_versions(loader: &Arc<PluginLoader>, catalog: &Catalog) {
    let tenant_jobs = catalog.tenants.values().map(async |tenant| {
        for agent in tenant.agents.values() {
            if !loader.is_compiled(&agent.version) {
                // A failure is logged, and the first task retries.
                let _ = loader.load_program_for_tenant(&tenant.name, &agent.version).await;
            }
        }
    });
    join_all(tenant_jobs).await;
}
