//! Rate-limits failed authentication by client address.
//!
//! A credential is always verified first, so that a client cannot lock out others that share its address.

use std::{
    net::{IpAddr, Ipv6Addr},
    num::NonZeroU32,
    sync::{Arc, LazyLock},
};

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter, clock::Clock as _};
use quick_cache::sync::Cache;
use warren_host_a2a::{Error, ErrorKind, Id};
use warren_host_budget::record_refusal;

const FAILURE_QUOTA: Quota = Quota::per_second(NonZeroU32::MIN).allow_burst(NonZeroU32::new(100).unwrap());

/// A few megabytes. An evicted address starts with a new burst.
const MAX_TRACKED_ADDRESSES: usize = 50_000;

/// Host-wide, so that a client gains nothing by spreading its attempts over tenants and the admin API.
static LIMITERS: LazyLock<Cache<IpAddr, Arc<DefaultDirectRateLimiter>>> =
    LazyLock::new(|| Cache::new(MAX_TRACKED_ADDRESSES));

/// Counts an invalid credential from `address`. Returns `error`, or a retryable error once the address is over its rate.
/// `tenant` labels the refusal in metrics and logs.
pub fn record_authentication_failure(tenant: &Id, address: IpAddr, error: Error) -> Error {
    let create_limiter = || Ok::<_, std::convert::Infallible>(Arc::new(RateLimiter::direct(FAILURE_QUOTA)));
    let Ok(limiter) = LIMITERS.get_or_insert_with(&to_network(address), create_limiter);
    let Err(not_until) = limiter.check() else { return error };
    record_refusal("authentication_attempts", tenant);
    ErrorKind::ResourceExhausted
        .with_message(format_args!("too many failed authentication attempts from {address}; {}", error.detail))
        .with_retry_after(not_until.wait_time_from(limiter.clock().now()))
}

/// One IPv6 client usually controls a whole /64.
fn to_network(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() & !u128::from(u64::MAX)).into(),
        address => address,
    }
}
