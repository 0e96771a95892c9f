//! Decides the claim and schedule of a push config after a delivery attempt.

use std::time::Duration;

use crate::webhook::{Delivery, NextAttempt};

/// Applied, with the delivery's cursor and failure count, only if the config still has the delivery's claim id.
#[derive(Debug)]
pub struct DeliveryUpdate {
    pub retains_claim: bool,
    /// The config is due after `delay` if the task's last sequence number is at least this, and is idle otherwise. The
    /// backend compares them under the config's row lock, so that a concurrent event cannot be missed.
    pub due_from_seq: u64,
    pub delay: Duration,
}

pub fn decide_delivery_update(delivery: &Delivery, next_attempt: NextAttempt) -> DeliveryUpdate {
    match next_attempt {
        // The due time of a claimed config is the expiry of its claim, so it is always set.
        NextAttempt::Renew(delay) => DeliveryUpdate { retains_claim: true, due_from_seq: 0, delay },
        NextAttempt::Release(delay) => {
            DeliveryUpdate { retains_claim: false, due_from_seq: delivery.delivered_seq + 1, delay }
        }
    }
}
