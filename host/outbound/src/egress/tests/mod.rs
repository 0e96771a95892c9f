//! Tests that replace the system's resolver and environment, so that nothing leaves loopback.

mod connections;
mod routes;
mod sse;
