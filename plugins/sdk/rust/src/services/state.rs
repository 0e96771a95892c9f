//! A durable key-value store: `Scope::Context.get("key")`. A write is durable when it returns.

use serde::{Serialize, de::DeserializeOwned};

use crate::error::{HostError, Result};
use crate::host::state;
use crate::types::state::MAX_KEYS_PER_CALL;
pub use crate::types::state::Scope;

impl Scope {
    pub fn get(self, key: &str) -> Result<Option<Vec<u8>>, HostError> {
        state::get(self, key)
    }

    pub fn set(self, key: &str, value: impl AsRef<[u8]>) -> Result<(), HostError> {
        state::set(self, key, Some(value.as_ref()))
    }

    pub fn delete(self, key: &str) -> Result<(), HostError> {
        state::set(self, key, None)
    }

    /// Stores `value` only if the key now holds `expected`, and returns whether it did. None means absent.
    pub fn compare_and_swap(self, key: &str, expected: Option<&[u8]>, value: Option<&[u8]>) -> Result<bool, HostError> {
        state::compare_and_swap(self, key, expected, value)
    }

    /// Every key that starts with `prefix`, in byte order.
    pub fn keys(self, prefix: &str) -> Result<Vec<String>, HostError> {
        let mut keys: Vec<String> = Vec::new();
        loop {
            let page = state::keys(self, prefix, keys.last().map(String::as_str))?;
            let is_last = page.len() < MAX_KEYS_PER_CALL;
            keys.extend(page);
            if is_last {
                return Ok(keys);
            }
        }
    }

    /// As [`Self::get`], from JSON.
    pub fn load<T: DeserializeOwned>(self, key: &str) -> Result<Option<T>> {
        Ok(self.get(key)?.map(|value| serde_json::from_slice(&value)).transpose()?)
    }

    /// As [`Self::set`], in JSON.
    pub fn save(self, key: &str, value: &impl Serialize) -> Result<()> {
        Ok(self.set(key, serde_json::to_vec(value)?)?)
    }

    /// Changes a JSON value atomically and returns the result. `change` runs again if another task wrote first.
    pub fn update<T>(self, key: &str, mut change: impl FnMut(Option<T>) -> T) -> Result<T>
    where
        T: Serialize + DeserializeOwned,
    {
        loop {
            let stored = self.get(key)?;
            let value = change(stored.as_deref().map(serde_json::from_slice).transpose()?);
            if self.compare_and_swap(key, stored.as_deref(), Some(&serde_json::to_vec(&value)?))? {
                return Ok(value);
            }
        }
    }
}
