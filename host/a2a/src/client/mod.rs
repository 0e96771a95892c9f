//! The client's codecs: requests to a remote agent, and a lenient decoder of its responses.
//!
//! Every binding exchanges JSON with this module. gRPC messages are transcoded to and from that JSON, so one decoder
//! serves all bindings and versions.

mod decoder;
mod dialect;
mod lenient_json;
mod part;
mod protobuf_reader;
mod protobuf_schema;
mod protobuf_writer;
mod request;

pub use decoder::{DecodeError, decode_event, decode_task};
pub use dialect::Dialect;
pub use protobuf_reader::transcode_response;
pub use protobuf_writer::transcode_request;
pub use request::ClientRequest;
