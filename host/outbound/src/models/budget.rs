//! A tenant's token quota.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use warren_host_a2a::Timestamp;
use warren_host_config::{ConfigDuration, Rate};

use crate::error::{Code, Result};

/// How often the count is reconciled with the store, which includes the usage of other hosts and earlier processes.
const RECONCILE_INTERVAL: Duration = Duration::from_secs(10);

/// A fixed-window token counter. Periods are aligned to the Unix epoch, so a day starts at midnight UTC.
#[derive(Default)]
pub struct TokenBudget(Mutex<QuotaPeriod>);

#[derive(Default)]
struct QuotaPeriod {
    start: Timestamp,
    used_tokens: u64,
    reconciled_at: Option<Instant>,
}

impl TokenBudget {
    fn with_current_period<T>(&self, quota: Rate, callback: impl FnOnce(&mut QuotaPeriod) -> T) -> T {
        let now_millis = Timestamp::now().as_millis();
        let period_millis = quota.period.as_millis().max(1) as i64;
        let start = Timestamp::from_millis(now_millis - now_millis % period_millis);
        let mut period = self.0.lock();
        if period.start != start {
            *period = QuotaPeriod { start, ..QuotaPeriod::default() };
        }
        callback(&mut period)
    }

    /// Returns the start of the current period if [`Self::reconcile_usage`] is due.
    pub fn get_stale_period_start(&self, quota: Rate) -> Option<Timestamp> {
        self.with_current_period(quota, |period| {
            period
                .reconciled_at
                .is_none_or(|reconciled_at| reconciled_at.elapsed() > RECONCILE_INTERVAL)
                .then_some(period.start)
        })
    }

    /// Keeps the larger count. Both are lower bounds: the store lags, and the local count omits other hosts.
    pub fn reconcile_usage(&self, start: Timestamp, stored_tokens: u64) {
        let mut period = self.0.lock();
        if period.start == start {
            period.used_tokens = period.used_tokens.max(stored_tokens);
            period.reconciled_at = Some(Instant::now());
        }
    }

    /// Adds `token_count` to the usage, or fails if that would exceed `quota`.
    pub fn reserve_tokens(&self, quota: Rate, token_count: u64) -> Result<()> {
        self.with_current_period(quota, |period| {
            let total_tokens = period.used_tokens.saturating_add(token_count);
            if total_tokens <= quota.count.get() {
                period.used_tokens = total_tokens;
                return Ok(());
            }
            let period_end = period.start.saturating_add(quota.period);
            let seconds_until_reset = (period_end.as_millis() - Timestamp::now().as_millis()) / 1000 + 1;
            Err(Code::Limit.with_message(format_args!(
                "the tenant's token quota is exhausted: {} of {quota} used (quota.tokens); it resets in {}",
                period.used_tokens,
                ConfigDuration::from_secs(seconds_until_reset.unsigned_abs()),
            )))
        })
    }

    /// Replaces `reserved_tokens` with `actual_tokens`, even if that exceeds `quota`.
    pub fn settle_reservation(&self, quota: Rate, reserved_tokens: u64, actual_tokens: u64) {
        self.with_current_period(quota, |period| {
            period.used_tokens = period.used_tokens.saturating_sub(reserved_tokens).saturating_add(actual_tokens)
        });
    }
}
