//! DNS lookups, within a tenant's share of the blocking threads.

use std::{
    io,
    net::{IpAddr, ToSocketAddrs as _},
    time::Duration,
};

use warren_host_a2a::Id;
use warren_host_budget::Budget;

use crate::error::{Code, Error, Result};

const PERMIT_TIMEOUT: Duration = Duration::from_secs(10);

/// A blocking lookup. Tests replace the system's, so that they send no DNS query.
pub(super) type LookupFunction = fn(&str) -> io::Result<Vec<IpAddr>>;

pub(super) fn look_up_system_addresses(name: &str) -> io::Result<Vec<IpAddr>> {
    Ok((name, 0).to_socket_addrs()?.map(|address| address.ip()).collect())
}

pub(super) struct Resolver {
    look_up_addresses: LookupFunction,
    budget: Budget,
    tenant: Id,
}

impl Resolver {
    pub fn new(look_up_addresses: LookupFunction, budget: Budget, tenant: Id) -> Self {
        Self { look_up_addresses, budget, tenant }
    }

    /// `host` is a name or an IP literal, as in a URL.
    pub async fn resolve_host(&self, host: &str) -> Result<Vec<IpAddr>> {
        if let Ok(address) = host.trim_matches(['[', ']']).parse() {
            return Ok(vec![address]);
        }
        let permit = self.budget.acquire(&self.tenant, 1, PERMIT_TIMEOUT).await?;
        let (look_up_addresses, name) = (self.look_up_addresses, host.to_owned());
        let lookup = tokio::task::spawn_blocking(move || {
            // The lookup continues after the request is canceled, so the thread owns the permit.
            let _permit = permit;
            look_up_addresses(&name)
        });
        let result = lookup.await.map_err(|error| Code::Unavailable.with_message(error))?;
        result.map_err(|error| Error::from_source_chain(&error))
    }
}
