//! The HTTP+JSON binding.

mod handler;
mod resource;

pub(crate) use handler::handle_request;
