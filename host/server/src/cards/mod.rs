//! Agent cards: their content, signatures, cache and routes.

mod builder;
mod cache;
mod grpc_address;
mod public_address;
mod routes;
mod service;
mod signing;
mod tenant_card;
mod v03;

pub(crate) use public_address::PublicAddress;
pub(crate) use routes::create_routes;
pub(crate) use service::CardService;
