//! Validates a plugin's binary header.

use crate::error::CompileError;

/// Rejects `wasm` if its header is not a component's, without starting a process.
pub fn check_header(wasm: &[u8]) -> Result<(), CompileError> {
    let message = match wasm {
        [0, b'a', b's', b'm', _, _, 1, 0, ..] => return Ok(()),
        [0, b'a', b's', b'm', _, _, 0, 0, ..] => {
            "the file is a core module, not a component; build it for the target wasm32-wasip2, or wrap it with \
             `wasm-tools component new`"
        }
        [] => "the file is empty",
        _ => "the file is not a WebAssembly component",
    };
    Err(CompileError::InvalidPlugin(message.into()))
}
