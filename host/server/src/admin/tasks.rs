//! `/admin/tasks`: the tasks of all tenants and callers.

use std::sync::Arc;

use axum::{
    Router,
    extract::State,
    routing::{get, post},
};
use warren_host_a2a::{self as a2a, ErrorKind, Id};
use warren_host_core::{TaskService, decode_page_token, encode_page_token};
use warren_host_store::{SegmentSelector, Store, StoredTask, TaskFilter, TaskKey};

use super::query::{Query, parse_limit, parse_param, parse_since};
use crate::{
    admin_api::{EmptyQuery, TaskDetail, TaskPage, TaskQuery, TaskSummary, Timeline, TimelineEntry, TimelineQuery},
    response,
    router::{HandlerResult, PathParams},
};

const DEFAULT_LIMIT: u32 = 50;
const MAX_LIMIT: u32 = 500;

pub(super) fn create_routes(store: Arc<dyn Store>, tasks: Arc<TaskService>) -> Router {
    Router::new()
        .route("/admin/tasks", get(list_tasks))
        .route("/admin/tasks/{id}", get(get_task))
        .route("/admin/tasks/{id}/timeline", get(get_timeline))
        .route("/admin/tasks/{id}/cancel", post(cancel_task).with_state((store.clone(), tasks)))
        .with_state(store)
}

async fn list_tasks(State(store): State<Arc<dyn Store>>, Query(query): Query<TaskQuery>) -> HandlerResult {
    let filter = TaskFilter {
        tenant: query.tenant.map(Id::from),
        caller: query.caller.map(Id::from),
        agent: query.agent.map(Id::from),
        context_id: query.context.map(Id::from),
        state: parse_param("state", query.state, parse_state)?,
        since: parse_since(query.since)?,
        cursor: query.page_token.as_deref().map(decode_page_token).transpose()?,
        include_total: true,
        ..TaskFilter::with_limit(parse_limit(query.limit, DEFAULT_LIMIT, MAX_LIMIT)?)
    };
    let page = store.list_tasks(filter).await?;
    Ok(response::encode_json(&TaskPage {
        next_page_token: page.tasks.last().filter(|_| page.has_more).map(|task| encode_page_token(&task.record)),
        tasks: page.tasks.into_iter().map(|task| task.record.into()).collect(),
        total: page.total_count,
    }))
}

async fn get_task(
    State(store): State<Arc<dyn Store>>,
    PathParams(id): PathParams<String>,
    _: Query<EmptyQuery>,
) -> HandlerResult {
    let key = find_task_key(&*store, &id).await?;
    let stored_task = load_task(&*store, &key, SegmentSelector::ALL).await?;
    let timeline = load_timeline(&*store, &key, 0).await?;
    let children = store.list_children(&key).await?.into_iter().map(Into::into).collect();
    let encode_detail = move || {
        let task = stored_task.to_task(None, true)?;
        let task = serde_json::value::to_raw_value(&task).map_err(|_| ErrorKind::Internal)?;
        Ok::<_, a2a::Error>(response::encode_json(&TaskDetail {
            summary: stored_task.record.into(),
            task,
            timeline,
            children,
        }))
    };
    // A task can have hundreds of megabytes.
    Ok(tokio::task::spawn_blocking(encode_detail).await.map_err(|_| ErrorKind::Internal)??)
}

async fn get_timeline(
    State(store): State<Arc<dyn Store>>,
    PathParams(id): PathParams<String>,
    Query(query): Query<TimelineQuery>,
) -> HandlerResult {
    let after = parse_param("after", query.after, str::parse::<u32>)?.unwrap_or(0);
    let key = find_task_key(&*store, &id).await?;
    Ok(response::encode_json(&load_timeline(&*store, &key, after.into()).await?))
}

async fn cancel_task(
    State((store, tasks)): State<(Arc<dyn Store>, Arc<TaskService>)>,
    PathParams(id): PathParams<String>,
    _: Query<EmptyQuery>,
) -> HandlerResult {
    let key = find_task_key(&*store, &id).await?;
    tasks.cancel_task_by_key(key.clone()).await?;
    let stored_task = load_task(&*store, &key, SegmentSelector::RecordOnly).await?;
    Ok(response::encode_json(&TaskSummary::from(stored_task.record)))
}

fn parse_state(text: &str) -> Result<a2a::State, String> {
    let label = text.to_lowercase().replace(['_', ' '], "-");
    a2a::State::from_label(label.trim_start_matches("task-state-"))
        .ok_or_else(|| format!("expected one of {}", a2a::State::ALL.map(a2a::State::as_label).join(", ")))
}

async fn load_timeline(store: &dyn Store, key: &TaskKey, after: u64) -> a2a::Result<Timeline> {
    let stored_task = load_task(store, key, SegmentSelector::After { seq: after }).await?;
    let entries: Vec<_> = stored_task
        .decode_segments()?
        .into_iter()
        .flat_map(|segment| (segment.first_seq()..).zip(segment.entries))
        .filter(|(seq, _)| *seq > after)
        .map(|(seq, entry)| TimelineEntry::new(seq, entry))
        .collect();
    let next = entries.last().map_or(after, |entry| entry.seq);
    Ok(Timeline { entries, next, has_more: next < stored_task.record.seq })
}

async fn find_task_key(store: &dyn Store, id: &str) -> a2a::Result<TaskKey> {
    // `id` is percent-decoded, and PostgreSQL rejects a NUL in a text parameter.
    let key = if id.contains('\0') { None } else { store.find_task_key(id).await? };
    key.ok_or_else(|| ErrorKind::TaskNotFound.into())
}

async fn load_task(store: &dyn Store, key: &TaskKey, selector: SegmentSelector) -> a2a::Result<StoredTask> {
    store.load_task(key, selector).await?.ok_or_else(|| ErrorKind::TaskNotFound.into())
}
