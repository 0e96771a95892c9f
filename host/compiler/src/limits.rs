//! The resource limits of the compiler process. A Python guest compiles in 6 seconds and under 1 GiB.

use std::time::Duration;

use warren_host_config::Size;

pub const COMPILE_TIMEOUT: Duration = Duration::from_secs(300);
pub const MAX_COMPILER_MEMORY: Size = Size::from_mebibytes(4096);

/// Passes the memory limit, in bytes, to the compiler process.
pub const MEMORY_LIMIT_VARIABLE: &str = "WARREN_COMPILER_MEMORY";
