//! The `settings` import.

use crate::{bindings::settings, guest::Guest};

impl settings::Host for Guest {
    fn all(&mut self) -> wasmtime::Result<String> {
        Ok(serde_json::to_string(&self.turn.agent_config.grants.settings)?)
    }
}
