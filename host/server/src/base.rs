//! The base of an A2A request: the tenant, and optionally the agent, that it is addressed to.

use std::{fmt, sync::Arc};

use warren_host_a2a::{self as a2a, Error, ErrorKind};
use warren_host_config::DEFAULT_TENANT;
use warren_host_core::{Agent, Catalog, Tenant};

/// A tenant endpoint, which routes among the tenant's agents, or one agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Base<'a> {
    pub tenant: &'a str,
    pub agent: Option<&'a str>,
}

impl<'a> Base<'a> {
    /// Splits `path` into its base and the remaining route, which has no trailing slash.
    pub fn from_path(path: &'a str) -> (Self, &'a str) {
        let split_name = |path: &'a str, prefix: &str| match path.strip_prefix(prefix) {
            Some(remainder) => {
                let (name, remainder) = remainder.split_at(remainder.find('/').unwrap_or(remainder.len()));
                (Some(name), remainder)
            }
            None => (None, path),
        };
        let (tenant, remainder) = split_name(path, "/tenants/");
        let (agent, remainder) = split_name(remainder, "/agents/");
        (Self { tenant: tenant.unwrap_or(DEFAULT_TENANT), agent }, remainder.trim_end_matches('/'))
    }

    /// Parses a `tenant` field: `TENANT`, `TENANT/AGENT`, or empty for the default tenant.
    pub fn from_tenant_field(field: &'a str) -> Self {
        let (tenant, agent) = field.split_once('/').map_or((field, None), |(tenant, agent)| (tenant, Some(agent)));
        Self { tenant: if tenant.is_empty() { DEFAULT_TENANT } else { tenant }, agent }
    }

    /// Returns the shortest path of this base, which is empty for the default tenant's endpoint.
    pub fn to_path(self) -> String {
        let tenant =
            Some(self.tenant).filter(|tenant| *tenant != DEFAULT_TENANT).map(|name| format!("/tenants/{name}"));
        tenant.into_iter().chain(self.agent.map(|name| format!("/agents/{name}"))).collect()
    }

    /// Checks that the `tenant` field of the JSON `params`, if present, matches the base in the URL.
    pub fn check_tenant_param(self, params: &str) -> a2a::Result<()> {
        #[derive(serde::Deserialize)]
        struct TenantField {
            tenant: Option<String>,
        }
        if !Self::may_contain_tenant_field(params) {
            return Ok(());
        }
        self.check_tenant_value(&a2a::decode_request::<TenantField>(params)?.tenant.unwrap_or_default())
    }

    /// Few requests have a `tenant` field, and a substring search is much cheaper than a second parse.
    pub fn may_contain_tenant_field(json: &str) -> bool {
        json.contains("\"tenant\"")
    }

    /// Like [`Self::check_tenant_param`], for the field's value.
    pub fn check_tenant_value(self, field: &str) -> a2a::Result<()> {
        if field.is_empty() || field == self.tenant || Base::from_tenant_field(field) == self {
            return Ok(());
        }
        Err(Error::invalid_field(
            "tenant",
            format_args!("the value {field:?} does not match the URL, which is that of {self}"),
        ))
    }

    pub fn find_tenant(self, catalog: &Catalog) -> a2a::Result<&Arc<Tenant>> {
        let not_found = || ErrorKind::NotFound.with_message(format_args!("there is no tenant {:?}", self.tenant));
        catalog.tenants.get(self.tenant).ok_or_else(not_found)
    }

    pub fn find_agent(self, tenant: &Tenant) -> a2a::Result<Option<&Arc<Agent>>> {
        let not_found = |name| ErrorKind::NotFound.with_message(format_args!("there is no agent {name:?}"));
        self.agent.map(|name| tenant.agents.get(name).ok_or_else(|| not_found(name))).transpose()
    }
}

/// The format of the `tenant` field.
impl fmt::Display for Base<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.tenant)?;
        self.agent.map_or(Ok(()), |agent| write!(f, "/{agent}"))
    }
}
