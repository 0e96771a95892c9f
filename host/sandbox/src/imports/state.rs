//! The `state` import.

use warren_host_a2a::Id;

use super::result::ImportResult;
use crate::{
    bindings::{
        state::{self, Scope},
        types::Error,
    },
    guest::Guest,
    state_store::{StateKey, StateStore},
    storage::StorageReservation,
    turn::TurnKind,
};

/// Short enough for an index entry in every store.
const MAX_KEY_BYTES: usize = 512;
/// A value is read and rewritten in full, inside a group commit that other tasks wait for.
const MAX_VALUE_BYTES: usize = 4 << 20;
const KEYS_PER_PAGE: u32 = 1000;

impl Guest {
    fn get_state_store(&self) -> &dyn StateStore {
        match &self.turn.agent_config.mocks {
            Some(mocks) => &**mocks,
            None => &*self.services.state,
        }
    }

    fn build_state_key(&self, scope: Scope, key: String) -> Result<StateKey, Error> {
        let turn = &self.turn;
        if let TurnKind::Describe = turn.kind {
            return Err(Error::denied("`describe` cannot access state"));
        }
        if key.len() > MAX_KEY_BYTES {
            return Err(Error::limit(format_args!(
                "the key is {} bytes; the limit is {MAX_KEY_BYTES} bytes",
                key.len()
            )));
        }
        let (caller, context_id) = match scope {
            Scope::Agent => (Id::default(), Id::default()),
            Scope::Context => (turn.caller.clone(), turn.context_id.clone()),
        };
        Ok(StateKey {
            tenant: turn.agent_config.tenant.clone(),
            agent: turn.agent_config.agent.clone(),
            caller,
            context_id,
            key,
        })
    }

    async fn write_state(
        &mut self,
        scope: Scope,
        key: String,
        value: Option<Vec<u8>>,
        expected: Option<Option<Vec<u8>>>,
    ) -> Result<bool, Error> {
        let key = self.build_state_key(scope, key)?;
        let mut storage = StorageReservation::default();
        if let Some(size) = value.as_ref().map(Vec::len) {
            if size > MAX_VALUE_BYTES {
                return Err(Error::limit(format_args!(
                    "the value is {size} bytes; the limit is {MAX_VALUE_BYTES} bytes"
                )));
            }
            storage = self.turn.agent_config.reserve_storage(key.key.len() + size)?;
        }
        let is_written = self.get_state_store().set_value(key, value, expected).await?;
        if is_written {
            storage.commit(0);
        }
        Ok(is_written)
    }

    async fn read_state(&mut self, scope: Scope, key: String) -> Result<Option<Vec<u8>>, Error> {
        Ok(self.get_state_store().get_value(self.build_state_key(scope, key)?).await?)
    }

    async fn list_state_keys(
        &mut self,
        scope: Scope,
        prefix: String,
        after: Option<String>,
    ) -> Result<Vec<String>, Error> {
        Ok(self.get_state_store().list_keys(self.build_state_key(scope, prefix)?, after, KEYS_PER_PAGE).await?)
    }
}

impl state::Host for Guest {
    async fn get(&mut self, scope: Scope, key: String) -> ImportResult<Option<Vec<u8>>> {
        Ok(self.read_state(scope, key).await)
    }

    async fn set(&mut self, scope: Scope, key: String, value: Option<Vec<u8>>) -> ImportResult<()> {
        Ok(self.write_state(scope, key, value, None).await.map(drop))
    }

    async fn compare_and_swap(
        &mut self,
        scope: Scope,
        key: String,
        expected: Option<Vec<u8>>,
        value: Option<Vec<u8>>,
    ) -> ImportResult<bool> {
        Ok(self.write_state(scope, key, value, Some(expected)).await)
    }

    async fn keys(&mut self, scope: Scope, prefix: String, after: Option<String>) -> ImportResult<Vec<String>> {
        Ok(self.list_state_keys(scope, prefix, after).await)
    }
}
