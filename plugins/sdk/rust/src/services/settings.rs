//! The agent's `settings` table from `warren.toml`.

use serde::de::DeserializeOwned;

use crate::error::Result;
use crate::host;

/// The whole table, deserialized as `T`.
pub fn get<T: DeserializeOwned>() -> Result<T> {
    Ok(serde_json::from_str(&host::settings::all())
        .map_err(|error| format!("cannot deserialize the agent's `settings` in warren.toml: {error}"))?)
}
