//! The gRPC binding.

mod codec;
mod field_limit;
mod framing;
mod handler;
mod request_frame;
mod status;

pub(crate) use handler::{SERVICE_NAME, handle_request};
