//! The session pool and the tool list cache of one MCP server.

use std::{
    collections::HashMap,
    pin::pin,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use futures::FutureExt as _;
use parking_lot::Mutex;
use tokio::sync::Notify;
use warren_host_a2a::Id;
use warren_host_budget::{Budget, Permit};
use warren_host_config::{Config, ToolServerConfig};

use super::{
    connection::{Connection, Tool},
    connector::Connector,
    owner::SessionOwner,
};
use crate::error::{Code, Result};

/// How long a tool list is served to owners without a session, so that a turn that calls no tool starts no server.
const TOOL_LIST_TTL: Duration = Duration::from_secs(300);
const MIN_EVICTION_INTERVAL: Duration = Duration::from_millis(50);
const MAX_EVICTION_INTERVAL: Duration = Duration::from_secs(30);

/// `None` until first use, and again after the connection fails.
pub(super) type Session = tokio::sync::Mutex<Option<Arc<Connection>>>;

pub(super) struct ToolServer {
    connector: Connector,
    budget: Budget,
    /// The configuration whose grants the budget reflects.
    applied_config: Mutex<Weak<Config>>,
    sessions: Mutex<HashMap<SessionOwner, SessionEntry>>,
    sessions_changed: Notify,
    cached_tools: Mutex<Option<CachedTools>>,
}

struct SessionEntry {
    session: Arc<Session>,
    lease_count: usize,
    last_used_at: Instant,
    _permit: Permit,
}

impl SessionEntry {
    fn new(permit: Permit) -> Self {
        Self { session: Arc::default(), lease_count: 0, last_used_at: Instant::now(), _permit: permit }
    }

    fn add_lease(&mut self) -> Arc<Session> {
        self.lease_count += 1;
        self.session.clone()
    }
}

struct CachedTools {
    tools: Arc<[Tool]>,
    cached_at: Instant,
}

impl ToolServer {
    /// Creates the pool and spawns its eviction task, which ends when the pool is dropped.
    pub fn start(connector: Connector) -> Arc<Self> {
        let idle_timeout = connector.config().idle.0;
        let server = Arc::new(Self {
            budget: Budget::new("tool_sessions", connector.config().sessions.get() as u64),
            applied_config: Mutex::default(),
            connector,
            sessions: Mutex::default(),
            sessions_changed: Notify::new(),
            cached_tools: Mutex::default(),
        });
        tokio::spawn(evict_idle_sessions(Arc::downgrade(&server), idle_timeout));
        server
    }

    pub fn name(&self) -> &str {
        self.connector.server_name()
    }

    pub fn has_config(&self, config: &Arc<ToolServerConfig>) -> bool {
        self.connector.config() == config
    }

    /// A server that `config` grants to one tenant keeps no session free for others.
    pub fn apply_grants(&self, config: &Arc<Config>) {
        let mut applied_config = self.applied_config.lock();
        if applied_config.as_ptr() != Arc::as_ptr(config) {
            *applied_config = Arc::downgrade(config);
            let granted_tenants = config.tenants.values().filter(|tenant| {
                let mut grants = tenant.agents.values().flat_map(|agent| &agent.tools);
                grants.any(|grant| grant.split('/').next() == Some(self.name()))
            });
            self.budget.set_shared(granted_tenants.count() > 1);
        }
    }

    pub async fn open_connection(&self, owner: &SessionOwner) -> Result<Connection> {
        self.connector.connect(owner).await
    }

    /// Returns `None` if the list has expired, or if `owner` has a session, whose tools may differ.
    pub fn get_cached_tools(&self, owner: &SessionOwner) -> Option<Arc<[Tool]>> {
        if self.sessions.lock().contains_key(owner) {
            return None;
        }
        let cached_tools = self.cached_tools.lock();
        let cached = cached_tools.as_ref().filter(|cached| cached.cached_at.elapsed() < TOOL_LIST_TTL)?;
        Some(cached.tools.clone())
    }

    pub fn cache_tools(&self, tools: Arc<[Tool]>) {
        *self.cached_tools.lock() = Some(CachedTools { tools, cached_at: Instant::now() });
    }

    /// Returns the session of `owner`, which is not evicted before a matching call of [`Self::release_session`]. A
    /// tenant at its share evicts only its own idle sessions, and with none waits up to the server's `timeout`.
    pub async fn acquire_session(&self, owner: &SessionOwner) -> Result<Arc<Session>> {
        let config = self.connector.config();
        let mut acquire_permit = pin!(self.budget.acquire(&owner.tenant, 1, config.timeout.0));
        let permit_result = loop {
            let sessions_changed = self.sessions_changed.notified();
            if let Some(entry) = self.sessions.lock().get_mut(owner) {
                return Ok(entry.add_lease());
            }
            if let Some(result) = acquire_permit.as_mut().now_or_never() {
                break result;
            }
            if !self.evict_idle_session(&owner.tenant) {
                tokio::select! {
                    result = &mut acquire_permit => break result,
                    () = sessions_changed => {}
                }
            }
        };
        let permit = permit_result.map_err(|_| {
            Code::Unavailable.with_message(format_args!(
                "the tenant's share of the {} sessions is in use; `sessions` in [tools.{}] allows more",
                config.sessions,
                self.name()
            ))
        })?;
        let session =
            self.sessions.lock().entry(owner.clone()).or_insert_with(|| SessionEntry::new(permit)).add_lease();
        self.sessions_changed.notify_waiters();
        Ok(session)
    }

    pub fn release_session(&self, owner: &SessionOwner) {
        if let Some(entry) = self.sessions.lock().get_mut(owner) {
            entry.lease_count -= 1;
            entry.last_used_at = Instant::now();
            self.sessions_changed.notify_waiters();
        }
    }

    /// Evicts the least recently used session of `tenant` that has no lease. Returns whether there was one.
    fn evict_idle_session(&self, tenant: &Id) -> bool {
        let mut sessions = self.sessions.lock();
        let idle_entries = sessions.iter().filter(|(owner, entry)| entry.lease_count == 0 && owner.tenant == *tenant);
        let oldest_owner = idle_entries.min_by_key(|(_, entry)| entry.last_used_at).map(|(owner, _)| owner.clone());
        oldest_owner.and_then(|owner| sessions.remove(&owner)).is_some()
    }
}

async fn evict_idle_sessions(server: Weak<ToolServer>, idle_timeout: Duration) {
    loop {
        tokio::time::sleep((idle_timeout / 4).clamp(MIN_EVICTION_INTERVAL, MAX_EVICTION_INTERVAL)).await;
        let Some(server) = server.upgrade() else { return };
        server.sessions.lock().retain(|_, entry| entry.lease_count > 0 || entry.last_used_at.elapsed() < idle_timeout);
    }
}
