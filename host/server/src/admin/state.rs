//! `/admin/tenants/T/state`: the keys that a tenant's agents have stored.

use std::sync::Arc;

use axum::{Router, extract::State, routing::get};
use warren_host_a2a::{self as a2a, Error, Id};
use warren_host_store::{StateCursor, StateFilter, Store};

use super::query::{Query, parse_limit, parse_param, parse_tenant};
use crate::{
    admin_api::{StateDeletion, StatePage, StateQuery},
    response,
    router::{HandlerResult, PathParams},
};

const DEFAULT_LIMIT: u32 = 100;
const MAX_LIMIT: u32 = 1000;

pub(super) fn create_routes(store: Arc<dyn Store>) -> Router {
    Router::new().route("/admin/tenants/{tenant}/state", get(list_state).delete(delete_state)).with_state(store)
}

async fn list_state(
    State(store): State<Arc<dyn Store>>,
    PathParams(tenant): PathParams<String>,
    Query(mut query): Query<StateQuery>,
) -> HandlerResult {
    let limit = parse_limit(query.limit.take(), DEFAULT_LIMIT, MAX_LIMIT)?;
    let cursor = parse_param("pageToken", query.page_token.take().filter(|token| !token.is_empty()), |token| {
        StateCursor::decode_token(token).ok_or("expected the nextPageToken of an earlier page")
    })?;
    // One extra entry reveals whether another page follows.
    let mut entries = store.list_state(&build_filter(tenant, query)?, cursor, limit + 1).await?;
    let has_more = entries.len() > limit as usize;
    entries.truncate(limit as usize);
    Ok(response::encode_json(&StatePage {
        next_page_token: entries.last().filter(|_| has_more).map(|entry| entry.cursor.encode_token()),
        entries: entries.into_iter().map(Into::into).collect(),
    }))
}

async fn delete_state(
    State(store): State<Arc<dyn Store>>,
    PathParams(tenant): PathParams<String>,
    Query(query): Query<StateQuery>,
) -> HandlerResult {
    if query.limit.is_some() || query.page_token.is_some() {
        let name = if query.limit.is_some() { "limit" } else { "pageToken" };
        return Err(Error::invalid_field(name, "a deletion applies to every match, not to a page").into());
    }
    if query.prefix.as_deref() == Some("") {
        return Err(
            Error::invalid_field("prefix", "an empty prefix matches every key; omit it to delete them all").into()
        );
    }
    let filter = build_filter(tenant, query)?;
    let state_entries = store.delete_state(&filter).await?;
    tracing::info!(tenant = %filter.tenant, state_entries, "deleted state through the admin API");
    Ok(response::encode_json(&StateDeletion { state_entries }))
}

fn build_filter(tenant: String, query: StateQuery) -> a2a::Result<StateFilter> {
    Ok(StateFilter {
        tenant: parse_tenant(tenant)?,
        agent: query.agent.map(Id::from),
        caller: query.caller.map(Id::from),
        context_id: query.context.map(Id::from),
        key: query.key,
        prefix: query.prefix.unwrap_or_default(),
    })
}
