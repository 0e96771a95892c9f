//! Tests of the outbound clients. They connect only to their own loopback servers.

mod a2a_client;
mod model_client;
mod policy;
mod redaction;
mod stub_server;
