//! Claims due webhook deliveries and runs them, sharing a bounded number of slots fairly between tenants.

use std::{collections::HashSet, sync::Arc, time::Duration};

use tokio::{task::JoinSet, time::sleep};
use warren_host_a2a::Id;
use warren_host_budget::{Budget, record_refusal};
use warren_host_outbound::EgressClient;
use warren_host_store::Store;

use crate::{
    push::delivery::{CLAIM_LEASE, WebhookSender},
    registry::service::Registry,
    supervisor::supervise,
    tasks::log::TaskLog,
};

const SLOT_RESOURCE: &str = "webhook_deliveries";
const MAX_CONCURRENT_DELIVERIES: usize = 1024;

/// A batch is at most the free slots divided by this, so that a tenant with no deliveries can take all of it.
const FREE_SLOTS_PER_CLAIM: usize = 8;

const MAX_CLAIM_BATCH_SIZE: usize = 32;

/// Polling finds retries that have become due, and deliveries left by other hosts.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

pub struct PushDispatcher {
    log: Arc<TaskLog>,
    store: Arc<dyn Store>,
    sender: Arc<WebhookSender>,
    slots: Budget,
}

impl PushDispatcher {
    pub fn new(registry: Arc<Registry>, log: Arc<TaskLog>, store: Arc<dyn Store>, egress: EgressClient) -> Arc<Self> {
        let sender = WebhookSender::new(registry, log.clone(), store.clone(), egress);
        Arc::new(Self { log, store, sender, slots: Budget::new(SLOT_RESOURCE, MAX_CONCURRENT_DELIVERIES as u64) })
    }

    /// Runs until dropped, and restarts after a panic.
    pub async fn run(self: Arc<Self>) {
        supervise("push", self, Self::run_dispatch_loop).await;
    }

    async fn run_dispatch_loop(self: Arc<Self>) {
        let mut running_deliveries = JoinSet::new();
        let mut active_tenants = HashSet::<Id>::new();
        let mut saturated_tenants = Vec::new();
        loop {
            while running_deliveries.try_join_next().is_some() {}
            let free_slots = MAX_CONCURRENT_DELIVERIES.saturating_sub(running_deliveries.len());
            let batch_size = free_slots.div_ceil(FREE_SLOTS_PER_CLAIM).min(MAX_CLAIM_BATCH_SIZE);
            active_tenants.retain(|tenant| self.slots.get_held(tenant) > 0);
            saturated_tenants = self.find_saturated_tenants(&active_tenants, &saturated_tenants, batch_size);

            let deliveries =
                match self.store.claim_deliveries(batch_size as u32, CLAIM_LEASE, saturated_tenants.clone()).await {
                    Ok(deliveries) => deliveries,
                    Err(error) => {
                        tracing::debug!("cannot claim webhook deliveries: {error}");
                        sleep(POLL_INTERVAL).await;
                        continue;
                    }
                };
            let is_batch_full = batch_size > 0 && deliveries.len() == batch_size;
            for delivery in deliveries {
                let tenant = &delivery.task_key.owner.tenant;
                active_tenants.insert(tenant.clone());
                let slot = self.slots.try_acquire(tenant, 1).ok();
                running_deliveries.spawn(self.sender.clone().process_claim(delivery, slot));
            }
            if !is_batch_full {
                tokio::select! {
                    () = self.log.wait_for_webhook_event() => {}
                    Some(_) = running_deliveries.join_next() => {}
                    () = sleep(POLL_INTERVAL) => {}
                }
            }
        }
    }

    /// Returns the tenants whose share cannot take a whole batch. Their deliveries stay in the store meanwhile.
    fn find_saturated_tenants(&self, active_tenants: &HashSet<Id>, previous: &[Id], batch_size: usize) -> Vec<Id> {
        let is_saturated = |tenant: &&Id| self.slots.acquire_if_available(tenant, batch_size as u64).is_none();
        let saturated_tenants: Vec<_> = active_tenants.iter().filter(is_saturated).cloned().collect();
        for tenant in saturated_tenants.iter().filter(|tenant| !previous.contains(tenant)) {
            record_refusal(SLOT_RESOURCE, tenant);
        }
        saturated_tenants
    }
}
