//! `DELETE /admin/tenants/T/data`: deletes everything stored for a tenant, or for one of its callers.

use std::{sync::Arc, time::Duration};

use axum::{Router, extract::State, routing::delete};
use warren_host_a2a::{self as a2a, ErrorKind, Id};
use warren_host_core::TaskService;
use warren_host_store::{StateFilter, Store, TaskFilter};

use super::query::{Query, parse_tenant};
use crate::{
    admin_api::{ErasureQuery, ErasureReport},
    response,
    router::{HandlerResult, PathParams},
};

/// A turn on any host may write until it observes its cancellation, a new task is stored up to 250 ms after it starts,
/// and usage is saved once a second. So the deletion is repeated after this delay, until it finds nothing.
const SETTLING_DELAY: Duration = Duration::from_millis(1500);
const MAX_PASSES: usize = 5;

/// The number of tasks that are canceled concurrently, and so share group commits.
const CANCELLATION_BATCH_SIZE: u32 = 200;

struct Erasure {
    store: Arc<dyn Store>,
    tasks: Arc<TaskService>,
    tenant: Id,
    /// `None` erases the whole tenant.
    caller: Option<Id>,
}

pub(super) fn create_routes(store: Arc<dyn Store>, tasks: Arc<TaskService>) -> Router {
    Router::new().route("/admin/tenants/{tenant}/data", delete(erase_data)).with_state((store, tasks))
}

async fn erase_data(
    State((store, tasks)): State<(Arc<dyn Store>, Arc<TaskService>)>,
    PathParams(tenant): PathParams<String>,
    Query(query): Query<ErasureQuery>,
) -> HandlerResult {
    let erasure = Erasure { store, tasks, tenant: parse_tenant(tenant)?, caller: query.caller.map(Id::from) };
    // Spawned so that a client disconnect cannot leave the deletion half done.
    let report = tokio::spawn(erasure.run_passes()).await.map_err(|_| ErrorKind::Internal)??;
    Ok(response::encode_json(&report))
}

impl Erasure {
    async fn run_passes(self) -> a2a::Result<ErasureReport> {
        let mut report = ErasureReport::default();
        self.run_pass(&mut report).await?;
        for _ in 1..MAX_PASSES {
            tokio::time::sleep(SETTLING_DELAY).await;
            let previous_count = count_items(&report);
            self.run_pass(&mut report).await?;
            report.complete = count_items(&report) == previous_count;
            if report.complete {
                break;
            }
        }
        // The totals contain callers' names.
        self.store.compact_totals().await?;
        if self.caller.is_none() {
            let deployments = self.store.list_latest_deployments().await?.into_iter();
            let retained =
                deployments.filter(|deployment| deployment.tenant == self.tenant && deployment.digest.is_some());
            report.retained_plugins = retained.map(|deployment| deployment.name).collect();
        }
        // The caller's name is among the data to delete, so it is not logged.
        let is_whole_tenant = self.caller.is_none();
        tracing::info!(tenant = %self.tenant, is_whole_tenant, ?report, "erased data through the admin API");
        Ok(report)
    }

    async fn run_pass(&self, report: &mut ErasureReport) -> a2a::Result<()> {
        let Self { store, tenant, caller, .. } = self;
        // Plugins go first, so that no new task starts. A later pass deletes the versions that tasks still used.
        if caller.is_none() {
            report.plugins += store.delete_plugins(tenant).await?;
            report.usage_rows += store.delete_usage(tenant).await?;
        }
        for state in a2a::State::ALL.into_iter().filter(|state| !state.is_terminal()) {
            report.canceled_tasks += self.cancel_tasks(state).await?;
        }
        let filter = StateFilter { tenant: tenant.clone(), caller: caller.clone(), ..StateFilter::default() };
        report.state_entries += store.delete_state(&filter).await?;
        report.tasks += store.delete_tasks(tenant, caller.as_ref()).await?;
        Ok(())
    }

    /// Returns the number of tasks that were in `state`.
    async fn cancel_tasks(&self, state: a2a::State) -> a2a::Result<u64> {
        let mut filter = TaskFilter {
            tenant: Some(self.tenant.clone()),
            caller: self.caller.clone(),
            state: Some(state),
            ..TaskFilter::with_limit(CANCELLATION_BATCH_SIZE)
        };
        let mut task_count = 0;
        loop {
            let page = self.store.list_tasks(filter.clone()).await?;
            // Not `try_join_all`: dropping a cancellation in progress would commit it without notifying the runner.
            let results =
                futures::future::join_all(page.tasks.iter().map(|task| self.tasks.stop_task(&task.record.key)));
            results.await.into_iter().collect::<a2a::Result<()>>()?;
            task_count += page.tasks.len() as u64;
            let Some(last_task) = page.tasks.last().filter(|_| page.has_more) else { return Ok(task_count) };
            filter.cursor = Some((last_task.record.updated_at, last_task.record.key.id.clone()));
        }
    }
}

fn count_items(report: &ErasureReport) -> u64 {
    report.canceled_tasks + report.tasks + report.state_entries + report.plugins + report.usage_rows
}
