//! The model gateway: treats a guest's HTTP request to a granted model's inference endpoint as a model call.
//!
//! Nothing is forwarded as the guest wrote it. The URL comes from the configuration, and the headers and the body are
//! rebuilt from allowlists, because all tenants share the provider's key.

mod filter;
mod object_ids;
mod operation;
mod options;
mod raw_json;
mod request;
mod response;
mod schemas;
mod target;
mod token_counter;

pub use request::ModelRequest;
pub use response::ModelResponseBody;
pub use target::{API_KEY_PLACEHOLDER, ModelTarget};
