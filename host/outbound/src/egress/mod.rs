//! The single outbound HTTP client and its SSRF policy.

pub(crate) mod body;
mod budgets;
pub(crate) mod client;
mod connector;
pub(crate) mod headers;
pub(crate) mod origin;
pub(crate) mod policy;
mod pool;
mod proxy;
mod resolver;
mod route;
mod sse;
mod stream;
#[cfg(test)]
mod tests;
mod tunnel;

pub use self::{
    body::ResponseBody,
    client::EgressClient,
    headers::parse_retry_after,
    origin::{Origin, parse_url},
    policy::{AllowedAddresses, EgressPolicy},
};
