//! One HTTP/1.1 or HTTP/2 connection, and the watchdog that closes it when the client stalls.

mod monitored_stream;
mod serve;
mod tracked_body;
mod watchdog;

pub(crate) use serve::handle_connection;
