//! Authentication of callers by API key or OpenID Connect token, and the per-tenant request rate limit.
//!
//! Caller names of different kinds cannot collide. An API key's name has no `:` or `@`, a token's name is
//! `ISSUER#SUBJECT` and starts with `http`, and the server names the operator `@operator`.

mod authenticator;
mod claims;
mod failure_limit;
mod issuer;
mod jwt;
mod rate_limit;

pub(crate) use authenticator::TenantAuthenticator;
pub use failure_limit::record_authentication_failure;
