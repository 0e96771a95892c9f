//! The return type of fallible imports.

use warren_host_outbound::Result;
use wasmtime::component::Resource;

use crate::{bindings::types, guest::Guest};

/// The outer error traps the guest. The inner error is returned to it.
pub type ImportResult<T> = wasmtime::Result<Result<T, types::Error>>;

impl Guest {
    /// Stores the value of `result` in the resource table and returns its handle, or returns its error to the guest.
    pub(super) fn push_result<T: Send + 'static>(&mut self, result: Result<T>) -> ImportResult<Resource<T>> {
        Ok(match result {
            Ok(value) => Ok(self.table.push(value)?),
            Err(error) => Err(error.into()),
        })
    }
}
