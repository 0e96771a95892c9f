//! The official A2A clients against a real host. `make interop-tools` installs those for Python and JavaScript.

mod bridge;
mod clients;
mod fixture;
mod frameworks;
mod rust_client;
mod sdk_client;
mod signatures;
mod suite;
