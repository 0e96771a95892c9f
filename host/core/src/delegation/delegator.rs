//! One turn's delegator. Each call runs in its own Tokio task, which outlives the sandbox long enough to cancel the peer.

use std::sync::Arc;

use async_trait::async_trait;
use futures::FutureExt as _;
use serde::Serialize;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tracing::{Instrument as _, Span};
use warren_host_a2a::{Id, JsonObject, Message, SendConfiguration, SendMessageRequest};
use warren_host_config::PeerGrant;
use warren_host_sandbox::delegation::{ChildTurn, Delegator, Error, Peer};

use crate::{
    delegation::{
        channel::{ByteBudget, EventSender},
        context::{HopMetadata, ParentTurn},
        local::LocalPeers,
        remote::RemotePeers,
    },
    shutdown::ShutdownCoordinator,
};

pub(super) struct TurnDelegator {
    parent: Arc<ParentTurn>,
    local_peers: LocalPeers,
    remote_peers: RemotePeers,
    shutdown: Arc<ShutdownCoordinator>,
    /// One permit per concurrent call (`limits.fan_out`).
    fan_out_semaphore: Arc<Semaphore>,
    byte_budget: ByteBudget,
    /// Canceled when the turn ends.
    cancellation: CancellationToken,
}

impl TurnDelegator {
    pub fn new(
        parent: ParentTurn,
        local_peers: LocalPeers,
        remote_peers: RemotePeers,
        shutdown: Arc<ShutdownCoordinator>,
    ) -> Self {
        let limits = &parent.agent_config.limits;
        Self {
            fan_out_semaphore: Arc::new(Semaphore::new(limits.fan_out as usize)),
            byte_budget: ByteBudget::new(limits.output),
            cancellation: CancellationToken::new(),
            parent: Arc::new(parent),
            local_peers,
            remote_peers,
            shutdown,
        }
    }

    /// A call to an ancestor would deadlock, since that task is waiting for this one.
    fn check_not_ancestor(&self, task_id: &Id) -> Result<(), Error> {
        if self.parent.delegation.has_ancestor(task_id) {
            return Err(Error::invalid(format_args!(
                "a delegation cycle: task {task_id} is the calling task or one of its ancestors"
            )));
        }
        Ok(())
    }
}

impl Drop for TurnDelegator {
    fn drop(&mut self) {
        self.cancellation.cancel();
    }
}

#[async_trait]
impl Delegator for TurnDelegator {
    async fn describe_peer(&self, peer: &PeerGrant) -> Result<Peer, Error> {
        match peer {
            PeerGrant::Local(name) => Ok(self.local_peers.find_peer(&self.parent, name)?.describe_agent()),
            PeerGrant::Remote(endpoint) => self.remote_peers.create_peer(&self.parent, endpoint).describe_agent().await,
        }
    }

    fn send_message(&self, peer: &PeerGrant, mut message: Message, skill: Option<String>) -> Result<ChildTurn, Error> {
        let ParentTurn { agent_config, context_id, delegation, .. } = &*self.parent;
        message.task_id.as_ref().map_or(Ok(()), |task_id| self.check_not_ancestor(task_id))?;
        let fan_out_permit = self.fan_out_semaphore.clone().try_acquire_owned().map_err(|_| {
            let limit = agent_config.limits.fan_out;
            Error::limit(format_args!("a turn may have at most {limit} concurrent delegations (limits.fan_out)"))
        })?;
        let request_bytes = message.estimate_size() + skill.as_ref().map_or(0, String::len);
        let byte_permit = self.byte_budget.try_acquire(request_bytes)?;
        let (sender, child_turn) = EventSender::open_channel(self.byte_budget.clone(), self.cancellation.child_token());
        let call = match peer {
            PeerGrant::Local(name) => {
                if message.task_id.is_none() {
                    message.context_id.get_or_insert_with(|| context_id.clone());
                }
                let local_peer = self.local_peers.find_peer(&self.parent, name)?;
                let request = build_request(message, RequestMetadata { skill, warren: None })?;
                async move { (local_peer.run_turn(request, &sender).await, sender) }.boxed()
            }
            PeerGrant::Remote(endpoint) => {
                let remote_peer = self.remote_peers.create_peer(&self.parent, endpoint);
                let metadata = RequestMetadata { skill, warren: Some(delegation.to_hop_metadata()) };
                let request = build_request(message, metadata)?;
                async move { (remote_peer.run_turn(request, &sender).await, sender) }.boxed()
            }
        };
        delegation.charge_delegation(peer.as_str())?;
        let is_traced = !Span::current().is_none();
        let span = if is_traced { tracing::info_span!("delegate", peer = peer.as_str()) } else { Span::none() };
        let driver = async move {
            let (result, sender) = call.await;
            // Release the permits before closing the channel, so that the guest can send again immediately.
            drop(fan_out_permit);
            drop(byte_permit);
            sender.close(result);
        };
        self.shutdown.spawn_tracked(driver.instrument(span));
        Ok(child_turn)
    }

    async fn cancel_task(&self, peer: &PeerGrant, task_id: &Id) -> Result<(), Error> {
        self.check_not_ancestor(task_id)?;
        match peer {
            PeerGrant::Local(name) => self.local_peers.find_peer(&self.parent, name)?.cancel_task(task_id).await,
            PeerGrant::Remote(endpoint) => {
                self.remote_peers.create_peer(&self.parent, endpoint).cancel_task(task_id).await
            }
        }
    }
}

#[derive(Serialize)]
struct RequestMetadata {
    #[serde(skip_serializing_if = "Option::is_none")]
    skill: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    warren: Option<HopMetadata>,
}

fn build_request(message: Message, metadata: RequestMetadata) -> Result<SendMessageRequest, Error> {
    let has_metadata = metadata.skill.is_some() || metadata.warren.is_some();
    let metadata = has_metadata.then(|| JsonObject::encode(&metadata)).transpose().map_err(Error::invalid)?;
    Ok(SendMessageRequest { message, configuration: SendConfiguration::default(), metadata })
}
