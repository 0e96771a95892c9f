//! One client for all A2A bindings. It takes and returns A2A 1.0 JSON, regardless of the wire format.

mod binding;
mod grpc;
mod jsonrpc;
mod operations;
mod response;
mod rest;
mod transport;
pub mod v03;

pub use binding::{Binding, for_each_binding};
pub use operations::Client;
pub use response::{ClientError, ClientResponse, EventStream};
pub use transport::create_http_client;
