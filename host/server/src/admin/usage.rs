//! `GET /admin/usage`.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use axum::{Extension, Router, extract::State, routing::get};
use warren_host_a2a::{self as a2a, Error, Id, Timestamp};
use warren_host_config::ConfigDuration;
use warren_host_store::{Store, Usage, UsageRow};

use super::query::{Query, parse_param, parse_since};
use crate::{
    admin_api::{StorageRow, UsageQuery, UsageReport},
    request::Request,
    response,
    router::HandlerResult,
};

const MINUTE_SECONDS: u64 = 60;
const DAY_SECONDS: u64 = 86_400;
const DEFAULT_STEPS_SECONDS: [u64; 5] =
    [MINUTE_SECONDS, 5 * MINUTE_SECONDS, 60 * MINUTE_SECONDS, DAY_SECONDS, 30 * DAY_SECONDS];

/// About as many intervals as a chart can display.
const MAX_DEFAULT_INTERVALS: u64 = 300;

/// One week of minutes. Each interval may have a row for every agent.
const MAX_INTERVALS: u64 = 10_080;

pub(super) fn create_routes(store: Arc<dyn Store>) -> Router {
    Router::new().route("/admin/usage", get(get_usage)).with_state(store)
}

async fn get_usage(
    State(store): State<Arc<dyn Store>>,
    Extension(request): Extension<Arc<Request>>,
    Query(query): Query<UsageQuery>,
) -> HandlerResult {
    let tenant_filter = query.tenant.map(Id::from);
    let now = Timestamp::now();
    let since = parse_since(query.since)?.unwrap_or(now.saturating_sub(Duration::from_secs(DAY_SECONDS)));
    // Usage is stored per minute, so round down to include the minute that contains `since`.
    let since = Timestamp::from_millis(since.as_millis().max(0) / 60_000 * 60_000);
    let range_seconds = u64::try_from(now.as_millis() - since.as_millis()).unwrap_or(0) / 1000;
    let step_seconds = resolve_step(query.step, range_seconds)?;

    let series = store.get_usage(tenant_filter.clone(), since, Duration::from_secs(step_seconds)).await?;
    let mut totals = BTreeMap::<_, Usage>::new();
    for row in &series {
        *totals.entry((row.tenant.clone(), row.agent.clone())).or_default() += row.usage;
    }
    let totals = totals.into_iter().map(|((tenant, agent), usage)| UsageRow { tenant, agent, at: since, usage }.into());
    let storage = store
        .get_storage_bytes()
        .await?
        .into_iter()
        .filter(|(tenant, _)| tenant_filter.as_ref().is_none_or(|expected| expected == tenant))
        .map(|(tenant, bytes)| {
            let quota = request.catalog.config.tenants.get(&*tenant).and_then(|config| config.quota.storage);
            StorageRow { tenant, bytes, quota: quota.map(|size| size.0) }
        });
    Ok(response::encode_json(&UsageReport {
        since,
        step_seconds,
        series: series.into_iter().map(Into::into).collect(),
        totals: totals.collect(),
        storage: storage.collect(),
    }))
}

/// Returns the interval length in seconds.
fn resolve_step(step: Option<String>, range_seconds: u64) -> a2a::Result<u64> {
    match parse_param("step", step, |text| ConfigDuration::try_from(text.to_owned()))? {
        Some(step) if !step.0.as_nanos().is_multiple_of(60_000_000_000) => {
            Err(Error::invalid_field("step", format_args!("it must be whole minutes, not {step}")))
        }
        Some(step) if range_seconds / step.0.as_secs() > MAX_INTERVALS => {
            Err(Error::invalid_field("step", format_args!("{step} gives over {MAX_INTERVALS} intervals")))
        }
        Some(step) => Ok(step.0.as_secs()),
        None => {
            let step = DEFAULT_STEPS_SECONDS.into_iter().find(|step| range_seconds / step <= MAX_DEFAULT_INTERVALS);
            Ok(step.unwrap_or(30 * DAY_SECONDS))
        }
    }
}
