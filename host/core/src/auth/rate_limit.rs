//! The per-tenant request rate limit, `quota.rate`.

use std::{num::NonZeroU32, time::Duration};

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter, clock::Clock as _};
use warren_host_a2a::{self as a2a, ErrorKind};
use warren_host_config::Rate;

use crate::caller::Caller;

pub(super) struct RequestRateLimiter {
    rate: Rate,
    authenticated: DefaultDirectRateLimiter,
    /// A separate bucket, so that anonymous callers cannot starve authenticated ones.
    anonymous: DefaultDirectRateLimiter,
}

impl RequestRateLimiter {
    /// The burst size is one period's request count.
    pub fn new(rate: Rate) -> Self {
        let count = NonZeroU32::try_from(rate.count).unwrap_or(NonZeroU32::MAX);
        let interval = (rate.period / count.get()).max(Duration::from_nanos(1));
        let quota = Quota::with_period(interval).expect("the interval is at least 1 ns").allow_burst(count);
        Self { rate, authenticated: RateLimiter::direct(quota), anonymous: RateLimiter::direct(quota) }
    }

    pub fn check_rate(&self, caller: &Caller) -> a2a::Result<()> {
        let limiter = if caller.name.is_empty() { &self.anonymous } else { &self.authenticated };
        limiter.check().map_err(|not_until| {
            ErrorKind::ResourceExhausted
                .with_message(format_args!("the tenant is over its request rate of {} (quota.rate)", self.rate))
                .with_retry_after(not_until.wait_time_from(limiter.clock().now()))
        })
    }
}
