//! The `tools` import.

use std::sync::Arc;

use futures::future::{Either, try_join_all};
use tokio::sync::OwnedSemaphorePermit;
use tracing::{Instrument as _, Span};
use warren_host_a2a::JsonObject;
use warren_host_outbound::{Code, Result, SessionLease, SessionOwner, Tool, ToolOutput};
use wasmtime::component::{HasSelf, Linker, Resource};

use super::{
    poll::{Pollable, Spawned},
    result::ImportResult,
};
use crate::{bindings::tools as wit, guest::Guest};

/// The size that a call in flight reserves toward `MAX_OPEN_REQUESTS`, since the host buffers its output.
const RESERVED_OUTPUT_BYTES: usize = (4 << 20) - 1;

pub type PendingOutput = Spawned<(wit::Output, OwnedSemaphorePermit)>;

pub fn add_to_linker(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    wit::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)
}

/// A grant is `SERVER` or `SERVER/TOOL`.
fn split_grant(grant: &str) -> (&str, Option<&str>) {
    grant.split_once('/').map_or((grant, None), |(server, tool)| (server, Some(tool)))
}

fn is_granted(grants: &[String], server: &str, tool: &str) -> bool {
    grants.iter().any(|grant| [(server, None), (server, Some(tool))].contains(&split_grant(grant)))
}

impl Guest {
    /// Returns one session lease for each granted server. The leases are held until the turn ends.
    fn get_leases(&mut self) -> Result<&[(String, Arc<SessionLease>)]> {
        let has_grants = self.has_grants();
        let turn = &self.turn;
        let leases = &mut self.network.tool_leases;
        for (server, _) in turn.agent_config.grants.tools.iter().map(|grant| split_grant(grant)).filter(|_| has_grants)
        {
            if leases.iter().all(|(name, _)| name != server) {
                let owner = SessionOwner {
                    tenant: turn.agent_config.tenant.clone(),
                    agent: turn.agent_config.agent.clone(),
                    caller: Some(turn.caller.clone()).filter(|caller| !caller.is_empty()),
                    context_id: turn.context_id.clone(),
                };
                let lease = self.services.tools.lease_session(&turn.agent_config.config, server, owner)?;
                leases.push((server.to_owned(), Arc::new(lease)));
            }
        }
        Ok(leases)
    }

    async fn list_tools(&mut self) -> Result<Vec<wit::Tool>> {
        if let Some(mocks) = &self.turn.agent_config.mocks {
            return mocks.list_tools().await;
        }
        let grants = self.turn.agent_config.grants.clone();
        let leases = self.get_leases()?;
        let tool_lists = try_join_all(leases.iter().map(|(_, lease)| lease.list_tools())).await?;
        let tools = leases
            .iter()
            .zip(&tool_lists)
            .flat_map(|((server, _), tools)| tools.iter().map(move |tool| (server, tool)));
        let granted_tools = tools.filter(|(server, tool)| is_granted(&grants.tools, server, &tool.name));
        let to_wit = |(server, tool): (&String, &Tool)| {
            let Tool { name, description, input_schema } = tool.clone();
            wit::Tool { server: server.clone(), name, description, input_schema }
        };
        Ok(granted_tools.map(to_wit).collect())
    }

    /// Checks the grant and `arguments`. The returned future makes the call.
    fn prepare_call(
        &mut self,
        server: &str,
        tool: String,
        arguments: String,
    ) -> Result<impl Future<Output = Result<wit::Output>> + use<>> {
        let agent_config = self.turn.agent_config.clone();
        if let Some(mocks) = &agent_config.mocks {
            return Ok(Either::Left(mocks.clone().call_tool(server.into(), tool, arguments)));
        }
        let lease = self.get_leases()?.iter().find(|(name, _)| name == server).cloned();
        let Some((_, lease)) = lease.filter(|_| is_granted(&agent_config.grants.tools, server, &tool)) else {
            let grant = format!("{server:.100}/{tool:.200}");
            let hint = agent_config.format_grant_hint(format_args!("tools = [{grant:?}]"));
            return Err(Code::Denied.with_message(format_args!("the tool {grant:?} is not granted; {hint}")));
        };
        let arguments = JsonObject::parse(arguments)
            .map_err(|error| Code::Invalid.with_message(format_args!("arguments: {error}")))?;
        let span = if Span::current().is_none() {
            Span::none()
        } else {
            tracing::info_span!("tool", server, tool = format!("{tool:.200}"))
        };
        Ok(Either::Right(async move {
            let ToolOutput { parts, is_error } = lease.call_tool(&tool, &arguments).instrument(span).await?;
            Ok(wit::Output { parts: parts.into_iter().map(Into::into).collect(), is_error })
        }))
    }

    fn begin_call(&mut self, server: &str, tool: String, arguments: String) -> Result<PendingOutput> {
        let permit = self.get_outbound_client().acquire_permit(arguments.len().max(RESERVED_OUTPUT_BYTES))?;
        let call = self.prepare_call(server, tool, arguments)?;
        Ok(Spawned::new(async { Ok((call.await?, permit)) }))
    }
}

impl wit::Host for Guest {
    async fn granted(&mut self) -> ImportResult<Vec<wit::Tool>> {
        Ok(self.list_tools().await.map_err(Into::into))
    }

    async fn call(&mut self, server: String, name: String, arguments: String) -> ImportResult<wit::Output> {
        Ok(async { self.prepare_call(&server, name, arguments)?.await }.await.map_err(Into::into))
    }

    async fn begin(
        &mut self,
        server: String,
        name: String,
        arguments: String,
    ) -> ImportResult<Resource<PendingOutput>> {
        let pending = self.begin_call(&server, name, arguments);
        self.push_result(pending)
    }
}

impl wit::HostPendingOutput for Guest {
    async fn wait(&mut self, pending: Resource<PendingOutput>) -> ImportResult<wit::Output> {
        let result = self.table.get_mut(&pending)?.take_result().await;
        Ok(result.map(|(output, _permit)| output).map_err(Into::into))
    }

    async fn subscribe(&mut self, pending: Resource<PendingOutput>) -> wasmtime::Result<Resource<Pollable>> {
        self.create_pollable(&pending)
    }

    async fn drop(&mut self, pending: Resource<PendingOutput>) -> wasmtime::Result<()> {
        Ok(self.table.delete(pending).map(drop)?)
    }
}
