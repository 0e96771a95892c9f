//! Keyset pagination of tasks. The cost depends on the page size and not on the number of stored tasks.

use std::borrow::Cow;

use warren_host_a2a::Timestamp;

use crate::{
    error::Result,
    filter::{StoredTaskPage, TaskFilter},
    postgres::{
        pool::Pool,
        task_row::{SEGMENT_AGGREGATES, SegmentParams, build_segments_query, read_stored_task, record_columns},
        values::{Param, escape_text, to_index_key},
    },
};

/// Collects a statement's parameters while its text is built. Only the filters that are set appear in the text, so each
/// combination gets its own plan.
#[derive(Default)]
struct StatementBuilder<'a> {
    params: Vec<Param<'a>>,
}

impl<'a> StatementBuilder<'a> {
    fn bind(&mut self, value: Param<'a>) -> String {
        self.params.push(value);
        format!("${}", self.params.len())
    }

    fn bind_equalities(&mut self, filters: &[(&str, Option<Param<'a>>)]) -> String {
        let conditions =
            filters.iter().filter_map(|(column, value)| Some(format!("{column} = {}", self.bind((*value)?))));
        conditions.chain(["true".into()]).collect::<Vec<_>>().join(" AND ")
    }
}

struct EncodedFilter<'a> {
    tenant: Option<Cow<'a, str>>,
    caller: Option<Cow<'a, [u8]>>,
    agent: Option<Cow<'a, str>>,
    context: Option<Cow<'a, [u8]>>,
    state: Option<i64>,
    since: i64,
}

fn as_param<T: tokio_postgres::types::ToSql + Sync>(value: &Option<T>) -> Option<Param<'_>> {
    value.as_ref().map(|value| value as Param<'_>)
}

impl EncodedFilter<'_> {
    /// Builds the subquery `g`: the matching combinations of owner, agent and state, each with its task count.
    fn build_groups_query<'a>(&'a self, statement: &mut StatementBuilder<'a>) -> String {
        let conditions = statement.bind_equalities(&[
            ("tenant", as_param(&self.tenant)),
            ("caller_key", as_param(&self.caller)),
            ("agent", as_param(&self.agent)),
            ("state", as_param(&self.state)),
        ]);
        format!(
            "(SELECT tenant, caller_key, agent, state, sum(tasks) AS tasks FROM totals WHERE {conditions}
              GROUP BY 1, 2, 3, 4 HAVING sum(tasks) > 0) g"
        )
    }

    /// Builds a query for the matching tasks, ending in `suffix`. Without a context filter it runs once per group,
    /// because each group's tasks are indexed in sort order.
    fn build_match_query<'a>(&'a self, statement: &mut StatementBuilder<'a>, columns: &str, suffix: &str) -> String {
        let since = statement.bind(&self.since);
        let build_select =
            |scope| format!("(SELECT {columns} FROM tasks WHERE {scope} AND updated >= {since} {suffix}) matched");
        if self.context.is_none() {
            let scope = "(tenant, caller_key, agent, state) = (g.tenant, g.caller_key, g.agent, g.state)".to_owned();
            return format!("{}, LATERAL {}", self.build_groups_query(statement), build_select(scope));
        }
        // `agent` and `state` are wrapped in expressions to force the planner to use the context index.
        build_select(statement.bind_equalities(&[
            ("context_key", as_param(&self.context)),
            ("tenant", as_param(&self.tenant)),
            ("caller_key", as_param(&self.caller)),
            ("agent || ''", as_param(&self.agent)),
            ("state + 0", as_param(&self.state)),
        ]))
    }

    fn build_total_query<'a>(&'a self, statement: &mut StatementBuilder<'a>) -> String {
        let count_query = match (&self.context, self.since) {
            (None, i64::MIN) => format!("SELECT sum(tasks) FROM {}", self.build_groups_query(statement)),
            _ => {
                format!("SELECT sum(matched.tasks) FROM {}", self.build_match_query(statement, "count(*) AS tasks", ""))
            }
        };
        format!("coalesce(({count_query}), 0)::bigint")
    }
}

pub(super) async fn list_tasks(pool: &Pool, filter: &TaskFilter) -> Result<StoredTaskPage> {
    let filters = EncodedFilter {
        tenant: filter.tenant.as_deref().map(escape_text),
        caller: filter.caller.as_deref().map(to_index_key),
        agent: filter.agent.as_deref().map(escape_text),
        context: filter.context_id.as_deref().map(to_index_key),
        state: filter.state.map(|state| state as i64),
        since: filter.since.map_or(i64::MIN, Timestamp::as_millis),
    };
    let cursor = filter
        .cursor
        .as_ref()
        .map_or((i64::MAX, Cow::default()), |(updated_at, id)| (updated_at.as_millis(), escape_text(id)));
    let SegmentParams { after_seq, message_limit, include_artifacts, last_seq, max_log_bytes } = filter.selector.into();
    let limit = i64::from(filter.limit);

    let mut statement = StatementBuilder {
        params: vec![
            &after_seq,
            &message_limit,
            &include_artifacts,
            &last_seq,
            &max_log_bytes,
            &limit,
            &cursor.0,
            &cursor.1,
        ],
    };
    // One extra row reveals whether another page follows.
    let order_and_limit = "ORDER BY updated DESC, id DESC LIMIT $6::bigint + 1";
    let match_query = filters.build_match_query(
        &mut statement,
        "updated, id",
        &format!("AND (updated, id) < ($7, $8) {order_and_limit}"),
    );
    let total_query = if filter.include_total { filters.build_total_query(&mut statement) } else { "0::bigint".into() };
    let record_columns = record_columns!();
    let segments_query = build_segments_query();
    let max_bytes = TaskFilter::MAX_PAGE_BYTES;
    // The left join yields one row with the total even if the page is empty.
    let sql = format!(
        "WITH page AS (
             SELECT t.*, row_number() OVER earlier <= $6 AND coalesce(sum(size) OVER earlier, 0) < {max_bytes} AS fits
             FROM (SELECT matched.* FROM {match_query} {order_and_limit}) keys,
                  LATERAL (SELECT * FROM tasks WHERE id = keys.id LIMIT 1) t,
                  LATERAL (SELECT sum(length(body)) AS size FROM {segments_query}) sizes
             WINDOW earlier AS (ORDER BY keys.updated DESC, keys.id DESC ROWS UNBOUNDED PRECEDING EXCLUDE CURRENT ROW))
         SELECT total, fits, {record_columns}, seqs, bodies
         FROM (SELECT {total_query} AS total OFFSET 0) counted
         LEFT JOIN (page t CROSS JOIN LATERAL (SELECT {SEGMENT_AGGREGATES} FROM {segments_query} WHERE t.fits) log)
         ON true"
    );

    let mut page = StoredTaskPage { tasks: Vec::new(), has_more: false, total_count: 0 };
    pool.query_rows(&sql, &statement.params, |columns| {
        page.total_count = columns.read_count()?;
        match columns.read_value()? {
            Some(true) => page.tasks.push(read_stored_task(columns)?),
            Some(false) => page.has_more = true,
            None => {}
        }
        Ok(())
    })
    .await?;
    // Sorted here, because an ORDER BY would make the database sort the log bodies too.
    page.tasks.sort_by(|left, right| {
        (right.record.updated_at, &right.record.key.id).cmp(&(left.record.updated_at, &left.record.key.id))
    });
    Ok(page)
}
