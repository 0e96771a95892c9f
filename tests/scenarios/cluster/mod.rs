//! Several hosts on one PostgreSQL database.

mod any_host;
mod example;
mod failover;
mod outage;

use warren_tests::{
    Host, Setup,
    postgres::{Database, Server},
};

use crate::operations::AGENTS;

/// For tests that wait for a lease to expire.
const SHORT_LEASE: &str = "lease = '3s'";

/// Longer than any test, so that a slow machine never causes a failover.
const LONG_LEASE: &str = "lease = '1h'";

/// `server_config` is appended to the `[server]` table.
fn create_setup(database: &Database, plugins: &[&str], server_config: &str) -> Setup {
    let config = format!("[server]\nstore = {{ env = 'WARREN_STORE' }}\n{server_config}");
    Setup::new(plugins).config(&config).env("WARREN_STORE", &database.get_url())
}

/// Starts two hosts. Only the first has plugins in its directory and the settings in `server_config`.
async fn start_host_pair(server_config: &str) -> (Host, Host, Database) {
    let database = Server::shared().create_database().await;
    let first_host = create_setup(&database, AGENTS, server_config).start().await;
    (first_host, create_setup(&database, &[], LONG_LEASE).start().await, database)
}
