//! Discovers remote agents and caches their cards.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use warren_host_a2a::Id;
use warren_host_config::Endpoint;

use super::{
    agent::RemoteAgent,
    discovery::{DiscoveredAgent, discover_agent},
    transport::Transport,
};
use crate::{egress::client::EgressClient, error::Result};

const CARD_TTL: Duration = Duration::from_secs(60);

/// A handle to the A2A client. Clones share one card cache.
#[derive(Clone)]
pub struct A2aClient {
    egress: EgressClient,
    /// One entry per endpoint that was used within [`CARD_TTL`]. Endpoints come from the configuration, so a linear
    /// search suffices.
    cached_agents: Arc<Mutex<Vec<CachedAgent>>>,
}

struct CachedAgent {
    endpoint: Endpoint,
    fetched_at: Instant,
    agent: Arc<DiscoveredAgent>,
}

impl CachedAgent {
    fn is_fresh(&self) -> bool {
        self.fetched_at.elapsed() < CARD_TTL
    }
}

impl A2aClient {
    pub fn new(egress: EgressClient) -> Self {
        Self { egress, cached_agents: Arc::default() }
    }

    /// Returns a handle whose requests count toward the share of `tenant` in the outbound budget.
    pub fn for_tenant(&self, tenant: &Id) -> Self {
        Self { egress: self.egress.for_tenant(tenant), cached_agents: self.cached_agents.clone() }
    }

    /// Discovers the agent at `endpoint`, which is a base URL or the URL of an agent card. The card is cached for one
    /// minute.
    pub async fn connect(&self, endpoint: &Endpoint) -> Result<RemoteAgent> {
        let agent = self.get_or_discover_agent(endpoint).await?;
        Ok(RemoteAgent::new(Transport::new(self.egress.clone(), agent, endpoint)))
    }

    async fn get_or_discover_agent(&self, endpoint: &Endpoint) -> Result<Arc<DiscoveredAgent>> {
        let is_match = |cached: &&CachedAgent| cached.is_fresh() && cached.endpoint == *endpoint;
        if let Some(cached) = self.cached_agents.lock().iter().find(is_match) {
            return Ok(cached.agent.clone());
        }
        let agent = Arc::new(discover_agent(&self.egress, endpoint).await?);
        let mut cached_agents = self.cached_agents.lock();
        cached_agents.retain(|cached| cached.is_fresh() && cached.endpoint != *endpoint);
        cached_agents.push(CachedAgent {
            endpoint: endpoint.clone(),
            fetched_at: Instant::now(),
            agent: agent.clone(),
        });
        Ok(agent)
    }
}
