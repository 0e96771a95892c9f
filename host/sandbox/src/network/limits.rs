//! The limits on a guest's outbound requests.

use std::time::Duration;

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// The header, URL and method limits exceed what common servers accept.
pub const MAX_HEADER_BYTES: usize = 32 << 10;
pub const MAX_URL_BYTES: usize = 16 << 10;
pub const MAX_METHOD_BYTES: usize = 32;

/// Per sandbox. Each mebibyte of a body counts as one more request, since the host buffers it.
pub const MAX_OPEN_REQUESTS: usize = 64;
