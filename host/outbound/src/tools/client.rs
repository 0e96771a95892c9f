//! Maps the configured tool servers to their session pools.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use warren_host_a2a::Id;
use warren_host_config::{Config, SessionScope};

use super::{connector::Connector, lease::SessionLease, owner::SessionOwner, server::ToolServer};
use crate::{
    egress::client::EgressClient,
    error::{Code, Result},
};

/// A handle to the MCP client. Clones share the sessions.
#[derive(Clone)]
pub struct ToolClient {
    egress: EgressClient,
    servers_by_name: Arc<Mutex<HashMap<String, Arc<ToolServer>>>>,
}

impl ToolClient {
    pub fn new(egress: EgressClient) -> Self {
        Self { egress, servers_by_name: Arc::default() }
    }

    /// Returns a lease that connects on first use. If the server's configuration has changed, its old sessions end
    /// when their leases are dropped.
    pub fn lease_session(
        &self,
        config: &Arc<Config>,
        server_name: &str,
        mut owner: SessionOwner,
    ) -> Result<SessionLease> {
        let Some(server_config) = config.tools.get(server_name) else {
            return Err(Code::NotFound.with_message(format_args!("there is no [tools.{server_name}] table")));
        };
        // Anonymous callers keep one session per context, since nothing else distinguishes them.
        if server_config.session_per == SessionScope::Caller && owner.caller.is_some() {
            owner.context_id = Id::default();
        }
        let mut servers = self.servers_by_name.lock();
        let server = match servers.get(server_name).filter(|server| server.has_config(server_config)) {
            Some(server) => server.clone(),
            None => {
                let connector = Connector::new(
                    server_name,
                    server_config.clone(),
                    config.base_directory.clone(),
                    self.egress.clone(),
                );
                let server = ToolServer::start(connector);
                servers.insert(server_name.to_owned(), server.clone());
                server
            }
        };
        drop(servers);
        server.apply_grants(config);
        Ok(SessionLease::new(server, owner))
    }
}
