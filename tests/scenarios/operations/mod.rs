//! Operating one host: health probes, shutdown, a full disk and backups.

mod backup;
mod full_disk;
mod health;
mod load;
mod shutdown;
mod ticker;

pub use health::{assert_retryable, get_probe_status, wait_until_ready};
pub use load::{LoadGenerator, assert_persisted};
pub use ticker::{
    UNBOUNDED_CHUNK_COUNT, assert_chunk_sequence, assert_ticker_continues, build_ticker_message, read_stream_error,
    read_until_next_chunk,
};

/// A fast agent, a resumable one, one that requires input, and one that can sleep.
pub const AGENTS: &[&str] = &["reverse", "ticker", "conformance", "misbehave"];
