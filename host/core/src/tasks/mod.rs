//! The A2A operations, independent of any binding, and the execution and recording of turns.

pub mod buffers;
mod cancellation;
pub mod commit;
pub mod event_bus;
pub mod event_stream;
pub mod intake;
pub mod log;
mod output_buffer;
pub mod page_reader;
pub mod pagination;
mod recorder;
mod recorder_state;
pub mod recovery;
mod request_router;
pub mod runner;
pub mod service;
pub mod snapshot;
pub mod validation;
