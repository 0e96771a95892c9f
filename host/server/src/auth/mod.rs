//! Access control for requests. Tenant credentials are verified by the authenticator in the catalog snapshot.

mod admin;
mod client_address;
mod context;
mod exposure;

pub(crate) use admin::{AdminAuthenticator, AdminRole};
pub(crate) use context::{authenticate_caller, create_operator_context};
pub(crate) use exposure::{check_exposure, check_reachable, get_non_local_reason, is_local_request};
