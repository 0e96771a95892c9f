//! `GET /admin/logs`.

use std::sync::Arc;

use axum::{Router, extract::State, routing::get};
use warren_host_sandbox::{LogBuffer, LogLevel, LogLine};

use super::query::{Query, parse_limit, parse_param};
use crate::{
    admin_api::{LogPage, LogQuery},
    response,
    router::HandlerResult,
};

const DEFAULT_LIMIT: u32 = 200;
const MAX_LIMIT: u32 = 1000;

#[derive(Clone)]
struct LogsState {
    logs: Arc<LogBuffer>,
    /// Random, to distinguish this process's cursors from those issued before a restart.
    cursor_prefix: Arc<str>,
}

pub(super) fn create_routes(logs: Arc<LogBuffer>) -> Router {
    let cursor_prefix = format!("{:08x}", rand::random::<u32>()).into();
    Router::new().route("/admin/logs", get(list_logs)).with_state(LogsState { logs, cursor_prefix })
}

async fn list_logs(State(state): State<LogsState>, Query(query): Query<LogQuery>) -> HandlerResult {
    let limit = parse_limit(query.limit, DEFAULT_LIMIT, MAX_LIMIT)? as usize;
    let min_level = parse_param("level", query.level, parse_level)?;
    let after = parse_param("after", query.after, |cursor| parse_cursor(cursor, &state.cursor_prefix))?;
    let matches_filters = |line: &LogLine| {
        let filters = [(&query.tenant, &line.tenant), (&query.agent, &line.agent), (&query.task, &line.task)];
        min_level.is_none_or(|min_level| line.level >= min_level)
            && filters
                .into_iter()
                .all(|(expected, actual)| expected.as_deref().is_none_or(|expected| *expected == **actual))
    };
    // Over its limit, `read_lines` returns the newest lines, but a client with a cursor needs the oldest.
    let read_limit = if after.is_some() { usize::MAX } else { limit };
    let mut lines = state.logs.read_lines(after.unwrap_or(0), read_limit, matches_filters);
    lines.truncate(limit);
    let last_number = lines.last().map(|line| line.number).or(after).unwrap_or(0);
    Ok(response::encode_json(&LogPage {
        cursor: format!("{}-{last_number}", state.cursor_prefix),
        lines: lines.into_iter().map(Into::into).collect(),
    }))
}

fn parse_level(text: &str) -> Result<LogLevel, &'static str> {
    match text.to_lowercase().as_str() {
        "debug" => Ok(LogLevel::Debug),
        "info" => Ok(LogLevel::Info),
        "warn" | "warning" => Ok(LogLevel::Warn),
        "error" => Ok(LogLevel::Error),
        _ => Err("expected debug, info, warn or error"),
    }
}

/// Returns the cursor's line number, or 0 for a cursor from another process.
fn parse_cursor(cursor: &str, current_prefix: &str) -> Result<u64, String> {
    let parsed = cursor.split_once('-').and_then(|(prefix, number)| Some((prefix, number.parse().ok()?)));
    let (prefix, number) = parsed.ok_or_else(|| format!("{cursor:?} is not a cursor returned by this API"))?;
    Ok(if prefix == current_prefix { number } else { 0 })
}
