//! [`StateStore`] for PostgreSQL.

use std::borrow::Cow;

use async_trait::async_trait;
use warren_host_a2a::{Id, Timestamp};

use crate::{
    error::Result,
    postgres::{
        handle::PostgresStore,
        values::{Param, escape_text, to_index_key},
    },
    records::StateKey,
    rules::state::{Precondition, decide_state_write},
    scheduling::connections::Consumer,
    traits::StateStore,
};

/// The parameters `$1` to `$5` of each statement in this file.
struct KeyParams<'a> {
    tenant: Cow<'a, str>,
    caller: Cow<'a, [u8]>,
    context: Cow<'a, [u8]>,
    agent: Cow<'a, str>,
    key: &'a [u8],
}

impl<'a> KeyParams<'a> {
    fn from_key(key: &'a StateKey) -> Self {
        Self {
            tenant: escape_text(&key.tenant),
            caller: to_index_key(&key.caller),
            context: to_index_key(&key.context_id),
            agent: escape_text(&key.agent),
            key: key.key.as_bytes(),
        }
    }

    fn append_params<'b>(&'b self, extra_params: &[Param<'b>]) -> Vec<Param<'b>> {
        [&[&self.tenant as Param<'b>, &self.caller, &self.context, &self.agent, &self.key], extra_params].concat()
    }
}

#[async_trait]
impl StateStore for PostgresStore {
    async fn get_state(&self, key: StateKey) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT value FROM state WHERE (tenant, caller_key, context_key, agent) = ($1, $2, $3, $4)
                     AND key_start = substr($5::bytea, 1, 512) AND key_hash = sha256($5)";
        self.get_pool(Consumer::Tenant(&key.tenant))
            .query_value(sql, &KeyParams::from_key(&key).append_params(&[]))
            .await
    }

    async fn set_state(
        &self,
        key: StateKey,
        value: Option<Vec<u8>>,
        expected: Option<Option<Vec<u8>>>,
    ) -> Result<bool> {
        let write = decide_state_write(&key, value, expected);
        let (is_conditional, expected_value) = match write.precondition {
            Precondition::Unconditional => (false, None),
            Precondition::Equals(expected_value) => (true, expected_value),
        };
        let key_params = KeyParams::from_key(&key);
        let params = key_params.append_params(&[&write.value, &write.charged_bytes, &is_conditional, &expected_value]);
        let sql = "SELECT set_state($1, $2, $3, $4, $5, $6, $7, $8, $9)";
        Ok(self.get_pool(Consumer::Tenant(&key.tenant)).query_value(sql, &params).await?.unwrap_or(false))
    }

    async fn list_state_keys(&self, prefix: StateKey, after: Option<String>, limit: u32) -> Result<Vec<String>> {
        // UTF-8 never contains the byte FF, so `prefix || FF` is an upper bound for every key with the prefix.
        let sql = r"SELECT key FROM (
                        SELECT key FROM state WHERE (tenant, caller_key, context_key, agent) = ($1, $2, $3, $4)
                          AND key_start >= substr(greatest($5::bytea, $6::bytea), 1, 512)
                          AND key_start < substr($5, 1, 512) || '\xff'::bytea
                          AND key >= $5 AND key < $5 || '\xff'::bytea AND ($6 IS NULL OR key > $6)
                        ORDER BY key_start FETCH FIRST $7 ROWS WITH TIES) sorted_by_prefix
                    ORDER BY key LIMIT $7";
        let key_params = KeyParams::from_key(&prefix);
        let after = after.as_deref().map(str::as_bytes);
        let limit = i64::from(limit);
        let params = key_params.append_params(&[&after, &limit]);
        self.get_pool(Consumer::Tenant(&prefix.tenant))
            .query_rows(sql, &params, |columns| Ok(String::from_utf8_lossy(columns.read_value()?).into_owned()))
            .await
    }

    async fn purge_state(&self, tenant: &Id, cutoff: Timestamp, limit: u32) -> Result<u32> {
        let params: [Param<'_>; _] = [&escape_text(tenant), &cutoff.as_millis(), &i64::from(limit)];
        Ok(self.get_pool(Consumer::Tenant(tenant)).query_bulk_count("SELECT purge_state($1, $2, $3)", &params).await?
            as u32)
    }
}
