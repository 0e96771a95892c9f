//! The predicates that select rows for purging and recovery.
//!
//! These operations are set-based, so each rule is an SQL fragment that is valid in both databases. They are literals
//! and not parameters, because a planner only matches a partial index against a literal.

/// Matches a `state` column for which `State::is_active` holds.
macro_rules! is_active_sql {
    () => {
        "state IN (1, 2)"
    };
}

/// Matches a task that retention may purge: any that is not active. PostgreSQL's `purge_tasks` function, which is part
/// of format 1, has the same predicate.
macro_rules! is_purgeable_sql {
    () => {
        "state > 2"
    };
}

/// Matches a task that may run again, and so keeps its plugin version from being purged.
macro_rules! is_non_terminal_sql {
    () => {
        "state IN (1, 2, 6, 8)"
    };
}

/// Matches the deployment `old` of tenant `$1` if a later one superseded it before the cutoff `$2`. Only a deployment
/// from the plugin directory (source 0) supersedes another from there, so the latest such deployment is retained.
macro_rules! is_superseded_sql {
    () => {
        "old.tenant = $1 AND EXISTS (
             SELECT 1 FROM deployments WHERE tenant = $1 AND name = old.name AND id > old.id AND at < $2
                AND (old.source != 0 OR source = 0))"
    };
}

pub(crate) use {is_active_sql, is_non_terminal_sql, is_purgeable_sql, is_superseded_sql};

#[cfg(test)]
mod tests {
    use warren_host_a2a::State;

    #[test]
    fn predicates_match_state_classification() {
        let connection = rusqlite::Connection::open_in_memory().unwrap();
        for state in State::ALL {
            for (predicate, expected) in [
                (is_active_sql!(), state.is_active()),
                (is_purgeable_sql!(), !state.is_active()),
                (is_non_terminal_sql!(), !state.is_terminal()),
            ] {
                let sql = format!("SELECT {predicate} FROM (SELECT ? AS state)");
                let actual: bool = connection.query_row(&sql, [state as i64], |row| row.get(0)).unwrap();
                assert_eq!(actual, expected, "{predicate} for {state:?}");
            }
        }
    }
}
