//! Creates the delegator of each turn.

use std::sync::{Arc, OnceLock, Weak};

use warren_host_outbound::A2aClient;
use warren_host_sandbox::{Turn, delegation::Delegator};
use warren_host_store::Store;

use crate::{
    delegation::{
        context::{DelegationContext, ParentTurn},
        delegator::TurnDelegator,
        factory::DelegatorFactory,
        local::LocalPeers,
        remote::RemotePeers,
    },
    registry::service::Registry,
    shutdown::ShutdownCoordinator,
    tasks::service::TaskService,
};

pub struct DelegationService {
    registry: Arc<Registry>,
    remote_peers: RemotePeers,
    shutdown: Arc<ShutdownCoordinator>,
    /// Weak and set after construction, because the task service owns this service through the turn runner.
    task_service: OnceLock<Weak<TaskService>>,
}

impl DelegationService {
    pub fn new(
        registry: Arc<Registry>,
        client: A2aClient,
        store: Arc<dyn Store>,
        shutdown: Arc<ShutdownCoordinator>,
    ) -> Arc<Self> {
        let remote_peers = RemotePeers::new(client, store);
        Arc::new(Self { registry, remote_peers, shutdown, task_service: OnceLock::new() })
    }

    /// Sets the service that runs local delegations. Call it once, before the first turn.
    pub fn set_task_service(&self, task_service: &Arc<TaskService>) {
        self.task_service.set(Arc::downgrade(task_service)).expect("set_task_service is called once");
    }
}

impl DelegatorFactory for DelegationService {
    fn create_delegator(&self, turn: &Turn, inherited: Option<&Arc<DelegationContext>>) -> Option<Box<dyn Delegator>> {
        if turn.agent_config.grants.agents.is_empty() {
            return None;
        }
        // The upgrade fails only while the process exits.
        let task_service = self.task_service.get().expect("set_task_service precedes the first turn").upgrade()?;
        Some(Box::new(TurnDelegator::new(
            ParentTurn::new(turn, inherited),
            LocalPeers::new(self.registry.clone(), task_service),
            self.remote_peers.clone(),
            self.shutdown.clone(),
        )))
    }
}
