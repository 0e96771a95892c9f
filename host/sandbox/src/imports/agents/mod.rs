//! The `agents` import.

mod call;

use std::{borrow::Cow, future::poll_fn, task::Poll};

pub use call::Call;
use futures::future::join_all;
use wasmtime::component::{HasSelf, Linker, Resource};

use warren_host_a2a::{Message, Role};
use warren_host_config::{Endpoint, PeerGrant};

use super::{
    poll::{Operation as _, Pollable},
    result::ImportResult,
};
use crate::{
    bindings::{
        agents::{self, Peer, Report, Request, Update},
        types::Error,
    },
    convert::filter_non_empty,
    delegation::Delegator,
    guest::Guest,
    log_level::LogLevel,
    turn::TurnKind,
};

pub fn add_to_linker(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    agents::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)
}

impl TurnKind {
    fn get_delegator(&self) -> Option<&dyn Delegator> {
        match self {
            Self::Describe => None,
            Self::Execute { delegator, .. } | Self::Cancel { delegator } => delegator.as_deref(),
        }
    }
}

impl Guest {
    fn resolve_peer(&self, address: &str) -> Result<(&dyn Delegator, Cow<'_, PeerGrant>), Error> {
        let address = address.trim();
        let address = &address[..address.floor_char_boundary(2000)];
        let url = Endpoint::new(address, None, None).ok();
        let normalized_address = url.as_ref().map_or(address, Endpoint::as_str);
        let agent_config = &self.turn.agent_config;
        let grant = match agent_config.mocks {
            Some(_) => address.parse().ok().map(Cow::Owned),
            None => {
                agent_config.grants.agents.iter().find(|grant| grant.as_str() == normalized_address).map(Cow::Borrowed)
            }
        };
        let Some(grant) = grant else {
            let hint = agent_config.format_grant_hint(format_args!("agents = [{normalized_address:?}]"));
            return Err(Error::denied(format_args!("the agent {normalized_address:?} is not granted; {hint}")));
        };
        Ok((self.turn.kind.get_delegator().ok_or_else(|| Error::denied("`describe` cannot delegate"))?, grant))
    }

    fn start_call(&mut self, address: &str, request: Request) -> Result<Resource<Call>, Error> {
        let (delegator, peer) = self.resolve_peer(address)?;
        // A child that outlived the handler would be canceled, and its cancel handler could delegate again: unbounded
        // recursion.
        if matches!(self.turn.kind, TurnKind::Cancel { .. }) {
            return Err(Error::denied("`cancel` may cancel other agents' tasks, but not send to them"));
        }

        let message = Message {
            role: Role::User,
            task_id: filter_non_empty(request.task_id).map(Into::into),
            context_id: filter_non_empty(request.context_id).map(Into::into),
            ..Message::try_from(request.message).map_err(Error::invalid)?
        };
        let child = delegator.send_message(&peer, message, filter_non_empty(request.skill))?;
        let cancellation = child.cancellation.clone();
        self.table.push(Call::new(address, child)).map_err(|_| {
            cancellation.cancel();
            Error::limit("the sandbox holds too many calls and other resources (limits.resources)")
        })
    }

    async fn cancel_peer_task(&mut self, address: &str, task_id: &str) -> Result<(), Error> {
        let (delegator, peer) = self.resolve_peer(address)?;
        delegator.cancel_task(&peer, &task_id.into()).await
    }
}

impl agents::Host for Guest {
    async fn granted(&mut self) -> ImportResult<Vec<Peer>> {
        let Some(delegator) = self.turn.kind.get_delegator() else { return Ok(Ok(Vec::new())) };
        let agent_config = self.turn.agent_config.clone();
        let descriptions =
            join_all(agent_config.grants.agents.iter().map(|grant| delegator.describe_peer(grant))).await;
        let mut peers = Vec::new();
        for (grant, peer) in agent_config.grants.agents.iter().zip(descriptions) {
            match peer {
                Ok(peer) => peers.push(peer),
                Err(error) => {
                    let line = format!("the granted agent {grant} cannot be reached: {}", error.message);
                    self.services.logs.write_line(&agent_config, &self.turn.task_id, LogLevel::Warn, &line);
                }
            }
        }
        Ok(Ok(peers))
    }

    async fn send(&mut self, address: String, request: Request) -> ImportResult<Resource<Call>> {
        Ok(self.start_call(&address, request))
    }

    async fn ready(&mut self, calls: Vec<Resource<Call>>) -> ImportResult<u32> {
        if calls.is_empty() {
            return Ok(Err(Error::invalid("`ready` needs at least one call")));
        }
        poll_fn(|context| {
            for (index, call) in (0..).zip(&calls) {
                if self.table.get_mut(call)?.poll_ready(context).is_ready() {
                    return Poll::Ready(Ok(Ok(index)));
                }
            }
            Poll::Pending
        })
        .await
    }

    async fn cancel_task(&mut self, address: String, task_id: String) -> ImportResult<()> {
        Ok(self.cancel_peer_task(&address, &task_id).await)
    }
}

impl agents::HostCall for Guest {
    async fn next(&mut self, call: Resource<Call>) -> ImportResult<Option<Update>> {
        Ok(self.table.get_mut(&call)?.next_update().await)
    }

    async fn wait(&mut self, call: Resource<Call>) -> ImportResult<Report> {
        Ok(self.table.get_mut(&call)?.wait_for_report().await)
    }

    async fn cancel(&mut self, handle: Resource<Call>) -> ImportResult<()> {
        let call = self.table.get_mut(&handle)?;
        let interrupted_task_id = match call.cancel_and_wait().await {
            Ok(Some(task_id)) => task_id,
            result => return Ok(result.map(drop)),
        };
        let address = call.address.clone();
        let cancel_result = self.cancel_peer_task(&address, &interrupted_task_id).await;
        if cancel_result.is_ok() {
            self.table.get_mut(&handle)?.mark_canceled();
        }
        Ok(cancel_result)
    }

    async fn subscribe(&mut self, call: Resource<Call>) -> wasmtime::Result<Resource<Pollable>> {
        self.create_pollable(&call)
    }

    async fn drop(&mut self, call: Resource<Call>) -> wasmtime::Result<()> {
        self.table.delete(call)?;
        Ok(())
    }
}
