//! The Wasmtime settings that the compiler and the sandbox's engine must share.

use std::num::NonZeroUsize;

use wasmtime::Config;

/// Returns the settings that affect compiled code. An engine loads only code that was compiled with the same ones.
pub fn create_engine_config() -> Config {
    let mut config = Config::new();
    config.epoch_interruption(true).wasm_memory64(false).wasm_backtrace_max_frames(NonZeroUsize::new(40));
    config
}
