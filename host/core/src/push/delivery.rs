//! Processes one claim on one webhook: posts the pending events in order, then saves the cursor in one write.

use std::{sync::Arc, time::Duration};

use backon::{BackoffBuilder as _, ExponentialBuilder};
use http::StatusCode;
use tokio::time::{Instant, timeout};
use warren_host_a2a::{self as a2a, Id, Version};
use warren_host_budget::{Budget, Permit};
use warren_host_outbound::{EgressClient, EgressPolicy, parse_retry_after};
use warren_host_sandbox::MemoryPlan;
use warren_host_store::{Delivery, NextAttempt, SegmentSelector, Store};

use crate::{
    push::{payloads::PayloadSource, target::WebhookTarget},
    registry::service::Registry,
    tasks::log::TaskLog,
};

/// Must exceed the permit timeout (15 s) + `MAX_CLAIM_DURATION` (2 s) + one request timeout (15 s).
pub(super) const CLAIM_LEASE: Duration = Duration::from_secs(60);

/// A delivery holds the stored log, its decoded entries and one request body.
const MEMORY_PER_LOG_BYTE: u64 = 3;

const MEMORY_PERMIT_TIMEOUT: Duration = Duration::from_secs(15);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
const NO_SLOT_RETRY_DELAY: Duration = Duration::from_secs(1);
const READ_ERROR_RETRY_DELAY: Duration = Duration::from_secs(15);

/// A claim is released after this duration, which bounds the redeliveries after a crash and lets other webhooks run.
const MAX_CLAIM_DURATION: Duration = Duration::from_secs(2);

const INITIAL_RETRY_DELAY: Duration = Duration::from_millis(500);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(10 * 60);

/// An event whose body is rejected this many times is skipped, to avoid head-of-line blocking.
const MAX_REJECTED_ATTEMPTS: u32 = 3;

struct DeliveryFailure {
    cause: String,
    /// The receiver is available, but rejects this body.
    is_body_rejected: bool,
    retry_after: Option<Duration>,
}

pub(super) struct WebhookSender {
    registry: Arc<Registry>,
    log: Arc<TaskLog>,
    store: Arc<dyn Store>,
    egress: EgressClient,
    memory: Budget,
    /// A larger log is charged this much, so that it can be delivered at all.
    max_permit_bytes: u64,
}

impl WebhookSender {
    pub fn new(registry: Arc<Registry>, log: Arc<TaskLog>, store: Arc<dyn Store>, egress: EgressClient) -> Arc<Self> {
        let memory_bytes = MemoryPlan::detect().get_webhook_bytes();
        let memory = Budget::new("webhook_bytes", memory_bytes);
        Arc::new(Self { registry, log, store, egress, memory, max_permit_bytes: memory_bytes / 2 })
    }

    /// Without a `slot`, only releases the claim.
    pub async fn process_claim(self: Arc<Self>, mut delivery: Delivery, slot: Option<Permit>) {
        let result =
            if slot.is_some() { self.deliver_pending_events(&mut delivery).await } else { Ok(NO_SLOT_RETRY_DELAY) };
        let delay = result.unwrap_or_else(|error| {
            tracing::debug!(task = %delivery.task_key.id, "cannot read a webhook's pending events: {error}");
            READ_ERROR_RETRY_DELAY
        });
        // If this write fails, the lease expires and the events are redelivered.
        if let Err(error) = self.store.update_delivery(&delivery, NextAttempt::Release(delay)).await {
            tracing::warn!(task = %delivery.task_key.id, "cannot save a webhook's cursor: {error}");
        }
    }

    /// Advances the delivery's cursor, and returns the delay before the next attempt.
    async fn deliver_pending_events(&self, delivery: &mut Delivery) -> a2a::Result<Duration> {
        let record = self.log.load_task(&delivery.task_key, SegmentSelector::RecordOnly).await?.record;
        let tenant = delivery.task_key.owner.tenant.clone();
        let memory_bytes = (record.log_bytes * MEMORY_PER_LOG_BYTE).min(self.max_permit_bytes);
        let Ok(_permit) = self.memory.acquire(&tenant, memory_bytes, MEMORY_PERMIT_TIMEOUT).await else {
            return Ok(Duration::ZERO);
        };
        let target = WebhookTarget::from_config(&delivery.webhook.config)?;
        let last_stored_seq = record.seq;
        let payloads = PayloadSource::load_entries(&self.log, delivery, record).await?;
        let started_at = Instant::now();
        for (sent_count, seq) in payloads.list_pending_seqs(delivery.delivered_seq).into_iter().enumerate() {
            if sent_count > 0 && started_at.elapsed() > MAX_CLAIM_DURATION || !self.is_config_current(delivery).await? {
                return Ok(Duration::ZERO);
            }
            match self.post_event(&tenant, &target, delivery.webhook.version, payloads.encode_body(seq)?).await {
                Ok(()) => advance_cursor(delivery, seq),
                Err(failure) => return Ok(self.handle_failure(delivery, &target, failure, seq, last_stored_seq)),
            }
        }
        delivery.delivered_seq = payloads.get_last_seq();
        Ok(Duration::ZERO)
    }

    /// Whether the config has been neither deleted nor replaced, on any host.
    async fn is_config_current(&self, delivery: &Delivery) -> a2a::Result<bool> {
        let webhooks = self.store.list_webhooks(&delivery.task_key).await?;
        Ok(webhooks.is_some_and(|webhooks| webhooks.contains(&delivery.webhook)))
    }

    async fn post_event(
        &self,
        tenant: &Id,
        target: &WebhookTarget,
        version: Version,
        body: Vec<u8>,
    ) -> Result<(), DeliveryFailure> {
        let catalog = self.registry.get_catalog();
        let policy = EgressPolicy::PublicHttpsOr(&catalog.config.server.allow_webhooks);
        let response =
            self.egress.for_tenant(tenant).send(policy, target.build_request(version, body), REQUEST_TIMEOUT).await;
        let response = response.map_err(|error| DeliveryFailure {
            cause: error.message,
            is_body_rejected: false,
            retry_after: None,
        })?;
        let status = response.status();
        let retry_after = parse_retry_after(response.headers());
        // Drain the body so that the connection can be reused.
        let _ = timeout(Duration::from_secs(1), response.into_body().read_to_end(64 << 10)).await;
        if status.is_success() {
            return Ok(());
        }
        let is_body_rejected = matches!(
            status,
            StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE | StatusCode::UNPROCESSABLE_ENTITY
        );
        Err(DeliveryFailure { cause: format!("the webhook returned HTTP {status}"), is_body_rejected, retry_after })
    }

    /// Decides between retrying, skipping the event and dropping the backlog. Returns the delay before the next attempt.
    fn handle_failure(
        &self,
        delivery: &mut Delivery,
        target: &WebhookTarget,
        failure: DeliveryFailure,
        failed_seq: u64,
        last_stored_seq: u64,
    ) -> Duration {
        let retry_window = self.registry.get_catalog().config.server.webhook_retry;
        let (elapsed_delay, next_delay) = compute_backoff(delivery.failure_count);
        let tenant = &delivery.task_key.owner.tenant;
        let task = &delivery.task_key.id;
        let webhook = target.origin();
        let cause = &failure.cause;
        delivery.failure_count += 1;
        if elapsed_delay >= retry_window.0 {
            tracing::warn!(%tenant, %task, %webhook, cause, "gave up on a webhook after {retry_window} (server.webhook_retry)");
            advance_cursor(delivery, last_stored_seq.max(failed_seq));
            return Duration::ZERO;
        }
        if failure.is_body_rejected && delivery.failure_count >= MAX_REJECTED_ATTEMPTS {
            tracing::warn!(%tenant, %task, %webhook, cause, "skipped an event that a webhook rejected");
            advance_cursor(delivery, failed_seq);
            return Duration::ZERO;
        }
        if delivery.failure_count == 1 {
            tracing::info!(%tenant, %task, %webhook, cause, "a webhook failed and will be retried");
        }
        // The jitter of `backon` adds up to 100%, which would exceed the documented delays.
        let jittered_delay = next_delay.mul_f64(rand::random_range(1.0..1.2));
        jittered_delay.max(failure.retry_after.unwrap_or_default().min(MAX_RETRY_DELAY))
    }
}

fn advance_cursor(delivery: &mut Delivery, seq: u64) {
    delivery.delivered_seq = seq;
    delivery.failure_count = 0;
}

/// Returns the sum of the delays after `failure_count` earlier failures, and the next delay. The schedule is recomputed
/// from the stored count, because any host may make the next attempt.
fn compute_backoff(failure_count: u32) -> (Duration, Duration) {
    let mut delays = ExponentialBuilder::new()
        .with_min_delay(INITIAL_RETRY_DELAY)
        .with_max_delay(MAX_RETRY_DELAY)
        .without_max_times()
        .build();
    let elapsed_delay = delays.by_ref().take(failure_count as usize).sum();
    (elapsed_delay, delays.next().unwrap_or(MAX_RETRY_DELAY))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backoff_doubles_up_to_max_delay() {
        let mut expected_elapsed = Duration::ZERO;
        for failure_count in 0..200 {
            let expected_delay =
                INITIAL_RETRY_DELAY.saturating_mul(2_u32.saturating_pow(failure_count)).min(MAX_RETRY_DELAY);
            assert_eq!(compute_backoff(failure_count), (expected_elapsed, expected_delay));
            expected_elapsed += expected_delay;
        }
    }
}
