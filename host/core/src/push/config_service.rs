//! The A2A operations on push notification configs.

use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use warren_host_a2a::{
    self as a2a, Error, ErrorKind, Id, ListPushConfigsRequest, PushConfig, PushConfigPage, PushConfigRef,
};
use warren_host_store::{PutWebhookResult, SegmentSelector, Store, TaskKey, Webhook};

use crate::{
    push::target::WebhookTarget,
    request_context::RequestContext,
    tasks::{
        log::TaskLog,
        validation::{parse_non_negative, validate_id},
    },
};

pub struct PushConfigService {
    log: Arc<TaskLog>,
    store: Arc<dyn Store>,
}

impl PushConfigService {
    pub fn new(log: Arc<TaskLog>, store: Arc<dyn Store>) -> Arc<Self> {
        Arc::new(Self { log, store })
    }

    pub async fn set_push_config(&self, context: &RequestContext, config: PushConfig) -> a2a::Result<PushConfig> {
        let task_id = config.task_id.as_ref().ok_or_else(|| Error::invalid_field("taskId", "is missing"))?;
        let key = self.resolve_task_key(context, task_id).await?;
        let webhook = build_webhook(context, config)?;
        match self.store.put_webhook(&key, webhook.clone()).await? {
            PutWebhookResult::Stored => Ok(to_push_config(&key.id, webhook)),
            PutWebhookResult::TaskNotFound => Err(ErrorKind::TaskNotFound.into()),
            PutWebhookResult::LimitExceeded => Err(ErrorKind::InvalidParams.with_message(format_args!(
                "a task may have at most {} push configs; delete one first",
                Webhook::MAX_PER_TASK
            ))),
        }
    }

    /// Without `config_id`, returns the task's first config.
    pub async fn get_push_config(
        &self,
        context: &RequestContext,
        task_id: &Id,
        config_id: Option<&Id>,
    ) -> a2a::Result<PushConfig> {
        let mut configs = self.load_push_configs(context, task_id).await?.into_iter();
        let config = configs.find(|config| config_id.is_none() || config.id.as_ref() == config_id);
        config.ok_or_else(|| ErrorKind::TaskNotFound.with_message("the task has no such push config"))
    }

    /// A page token is the id of the page's first config.
    pub async fn list_push_configs(
        &self,
        context: &RequestContext,
        request: ListPushConfigsRequest,
    ) -> a2a::Result<PushConfigPage> {
        let page_size = parse_non_negative("pageSize", request.page_size)?.unwrap_or_default() as usize;
        let mut configs = self.load_push_configs(context, &request.task_id).await?;
        if let Some(token) = request.page_token.as_deref() {
            let start_index = configs.iter().position(|config| config.id.as_deref() == Some(token));
            let start_index = start_index
                .ok_or_else(|| Error::invalid_field("pageToken", "refers to a page that no longer exists"))?;
            configs.drain(..start_index);
        }
        let remaining = if (1..configs.len()).contains(&page_size) { configs.split_off(page_size) } else { Vec::new() };
        let next_page_token = remaining.first().and_then(|config| config.id.as_deref()).unwrap_or_default().into();
        Ok(PushConfigPage { configs, next_page_token })
    }

    pub async fn delete_push_config(&self, context: &RequestContext, config_ref: PushConfigRef) -> a2a::Result<()> {
        let key = self.resolve_task_key(context, &config_ref.task_id).await?;
        // An id with a control character cannot have been stored, and the database may reject it as a parameter.
        if config_ref.id.contains(char::is_control) {
            return Ok(());
        }
        Ok(self.store.delete_webhook(&key, &config_ref.id).await?)
    }

    async fn resolve_task_key(&self, context: &RequestContext, task_id: &Id) -> a2a::Result<TaskKey> {
        Ok(self.log.load_owned_task(context, task_id, SegmentSelector::RecordOnly).await?.record.key)
    }

    async fn load_push_configs(&self, context: &RequestContext, task_id: &Id) -> a2a::Result<Vec<PushConfig>> {
        let key = self.resolve_task_key(context, task_id).await?;
        let webhooks = self.store.list_webhooks(&key).await?.ok_or(ErrorKind::TaskNotFound)?;
        Ok(webhooks.into_iter().map(|webhook| to_push_config(task_id, webhook)).collect())
    }
}

/// Validates a client's config, and assigns it an id if it has none.
pub(crate) fn build_webhook(context: &RequestContext, config: PushConfig) -> a2a::Result<Webhook> {
    WebhookTarget::from_config(&config)?.check_egress_policy(&context.catalog.config.server.allow_webhooks)?;
    // Derived from the URL, so that a client that repeats its config in every message receives no duplicate events.
    let derive_id = || hex::encode(&digest(&SHA256, config.url.as_bytes()).as_ref()[..16]).into();
    let id = config.id.clone().unwrap_or_else(derive_id);
    validate_id("id", &id)?;
    Ok(Webhook { id, config: PushConfig { id: None, task_id: None, ..config }, version: context.version })
}

fn to_push_config(task_id: &Id, webhook: Webhook) -> PushConfig {
    PushConfig { id: Some(webhook.id), task_id: Some(task_id.clone()), ..webhook.config }
}
