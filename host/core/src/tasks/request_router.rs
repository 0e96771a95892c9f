//! Supplies a tenant's router with the request, the model client and the context's history.

use std::sync::Arc;

use warren_host_a2a::{self as a2a, Id, SendMessageRequest};
use warren_host_outbound::ModelClient;
use warren_host_sandbox::UsageMeter;
use warren_host_store::{Store, TaskFilter};

use crate::{
    request_context::RequestContext,
    routing::{explain::RouteExplanation, models::RoutingModels, query::RouteQuery, route::Route},
    store_adapter::StoreAdapter,
};

/// Large enough to skip a sequence of rejected messages and delegated tasks.
const RECENT_TASK_LIMIT: u32 = 32;

pub(super) struct RequestRouter {
    store: Arc<dyn Store>,
    models: RoutingModels,
}

impl RequestRouter {
    pub fn new(store: Arc<dyn Store>, client: ModelClient, usage_meter: Arc<UsageMeter>) -> Arc<Self> {
        let models = RoutingModels::new(client, StoreAdapter::new(store.clone()), usage_meter);
        Arc::new(Self { store, models })
    }

    pub async fn route_request(&self, context: &RequestContext, request: &SendMessageRequest) -> a2a::Result<Route> {
        context.tenant.route_query(self.build_query(context, request), self.find_last_agent(context, request)).await
    }

    pub async fn explain_route(
        &self,
        context: &RequestContext,
        request: &SendMessageRequest,
    ) -> a2a::Result<RouteExplanation> {
        context.tenant.explain_route(self.build_query(context, request), self.find_last_agent(context, request)).await
    }

    fn build_query<'a>(&'a self, context: &'a RequestContext, request: &'a SendMessageRequest) -> RouteQuery<'a> {
        RouteQuery {
            message: &request.message,
            request_metadata: request.metadata.as_ref(),
            agent: context.agent.as_ref().map(|agent| &**agent.name()),
            scopes: &context.caller.scopes,
            tenant: &context.tenant.name,
            config: &context.catalog.config,
            models: &self.models,
        }
    }

    /// Returns the agent of the newest top-level task in the message's context.
    async fn find_last_agent(&self, context: &RequestContext, request: &SendMessageRequest) -> a2a::Result<Option<Id>> {
        let Some(context_id) = request.message.context_id.clone() else { return Ok(None) };
        let owner = context.to_owner();
        let filter = TaskFilter {
            tenant: Some(owner.tenant),
            caller: Some(owner.caller),
            context_id: Some(context_id),
            ..TaskFilter::with_limit(RECENT_TASK_LIMIT)
        };
        let mut records = self.store.list_tasks(filter).await?.tasks.into_iter().map(|task| task.record);
        let last_record = records.find(|record| record.parent_id.is_none() && !record.placement.agent.is_empty());
        Ok(last_record.map(|record| record.placement.agent))
    }
}
