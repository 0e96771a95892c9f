//! One owner's access to one MCP server.

use std::sync::Arc;

use tokio::sync::OnceCell;
use tokio_util::task::AbortOnDropHandle;
use warren_host_a2a::JsonObject;

use super::{
    connection::{Connection, Tool, ToolOutput},
    owner::SessionOwner,
    server::{Session, ToolServer},
};
use crate::error::{Code, Error, Result};

/// Acquires the owner's session on first use, and protects it from eviction until dropped.
pub struct SessionLease {
    server: Arc<ToolServer>,
    owner: SessionOwner,
    session: OnceCell<Arc<Session>>,
}

impl SessionLease {
    pub(super) fn new(server: Arc<ToolServer>, owner: SessionOwner) -> Self {
        Self { server, owner, session: OnceCell::new() }
    }

    pub async fn list_tools(&self) -> Result<Arc<[Tool]>> {
        match self.server.get_cached_tools(&self.owner) {
            Some(tools) => Ok(tools),
            None => self.fetch_tools().await.map_err(|error| self.add_server_name(error)),
        }
    }

    /// Calls are at most once: a call that fails with its connection is not retried. The next call reconnects.
    pub async fn call_tool(&self, tool_name: &str, arguments: &JsonObject) -> Result<ToolOutput> {
        let result = async { self.get_connection().await?.call_tool(tool_name, arguments).await }.await;
        result.map_err(|error| self.add_server_name(error))
    }

    async fn fetch_tools(&self) -> Result<Arc<[Tool]>> {
        let connection = self.get_connection().await?;
        let tools = connection.list_tools().await?;
        // After a tool call, the list may reflect the owner's state, so it must not be shared.
        if connection.is_unused() {
            self.server.cache_tools(tools.clone());
        }
        Ok(tools)
    }

    async fn get_connection(&self) -> Result<Arc<Connection>> {
        let session = self.session.get_or_try_init(|| self.server.acquire_session(&self.owner)).await?;
        let mut connection = session.lock().await;
        connection.take_if(|connection| connection.is_closed());
        if let Some(connection) = &*connection {
            return Ok(connection.clone());
        }
        // Connect in a separate task: otherwise rmcp keeps the caller's tracing span open for the whole session.
        let (server, owner) = (self.server.clone(), self.owner.clone());
        let connect_task = AbortOnDropHandle::new(tokio::spawn(async move { server.open_connection(&owner).await }));
        let new_connection = connect_task.await.map_err(|error| Code::Unavailable.with_message(error))??;
        Ok(connection.insert(new_connection.into()).clone())
    }

    fn add_server_name(&self, error: Error) -> Error {
        error.with_context(format_args!("tool server {}", self.server.name()))
    }
}

impl Drop for SessionLease {
    fn drop(&mut self) {
        if self.session.initialized() {
            self.server.release_session(&self.owner);
        }
    }
}
