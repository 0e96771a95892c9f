//! Tests routing and authentication over a loopback socket, with no plugin deployed.

mod routes;
mod test_server;
