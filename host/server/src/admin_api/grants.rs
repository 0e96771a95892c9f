//! Compares the grants that a plugin requests with those that the operator configured.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use warren_host_config::{AgentConfig, HostMatcher, HostPattern, Name, RequestedGrants};

/// Grants of one kind that a plugin requests and lacks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ungranted {
    pub kind: String,
    pub names: Vec<String>,
    /// The line that grants them, for the agent's table in `warren.toml`.
    pub line: String,
}

pub(super) fn list_grants(config: &AgentConfig) -> RequestedGrants {
    RequestedGrants {
        hosts: config.allow_hosts.iter().map(ToString::to_string).collect(),
        secrets: config.secrets.keys().cloned().collect(),
        folders: config.folders.keys().cloned().collect(),
        models: config.models.clone(),
        tools: config.tools.clone(),
        agents: config.agents.iter().map(ToString::to_string).collect(),
        settings: config.settings.keys().cloned().collect(),
    }
}

pub(super) fn find_ungranted(requested: &RequestedGrants, config: &AgentConfig) -> Vec<Ungranted> {
    let granted = list_grants(config);
    let missing_hosts = filter_missing(&requested.hosts, |host| {
        let pattern = HostPattern::try_from(host.to_owned());
        pattern.is_ok_and(|pattern| config.allow_hosts.iter().any(|grant| covers_pattern(grant, &pattern)))
    });
    let missing_tools = filter_missing(&requested.tools, |tool| {
        contains_name(&granted.tools, tool)
            || tool.split_once('/').is_some_and(|(server, _)| contains_name(&granted.tools, server))
    });
    let arrays = [
        ("hosts", "allow_hosts", &granted.hosts, missing_hosts),
        ("models", "models", &granted.models, subtract_names(&requested.models, &granted.models)),
        ("tools", "tools", &granted.tools, missing_tools),
        ("agents", "agents", &granted.agents, subtract_names(&requested.agents, &granted.agents)),
    ];
    let tables = [
        ("secrets", r#"{ env = "…", host = "…" }"#, subtract_names(&requested.secrets, &granted.secrets)),
        ("folders", r#""…""#, subtract_names(&requested.folders, &granted.folders)),
        ("settings", r#""…""#, subtract_names(&requested.settings, &granted.settings)),
    ];
    let arrays = arrays.into_iter().filter(|(.., names)| !names.is_empty()).map(|(kind, key, existing, names)| {
        // The ellipsis makes the line invalid TOML, so pasting it unedited cannot revoke the existing grants.
        let ellipsis = existing.first().map(|_| "…".to_owned());
        let items: Vec<_> = ellipsis.into_iter().chain(names.iter().map(|name| quote_string(name))).collect();
        Ungranted { kind: kind.into(), line: format!("{key} = [{}]", items.join(", ")), names }
    });
    let tables = tables.into_iter().flat_map(|(kind, placeholder, names)| {
        names.into_iter().map(move |name| {
            let key = Name::try_from(name.clone()).map_or_else(|_| quote_string(&name), |key| key.to_string());
            Ungranted { kind: kind.into(), names: vec![name], line: format!("{kind}.{key} = {placeholder}") }
        })
    });
    arrays.chain(tables).collect()
}

fn filter_missing(requested: &[String], is_granted: impl Fn(&str) -> bool) -> Vec<String> {
    requested.iter().filter(|name| !is_granted(name)).cloned().collect()
}

fn subtract_names(requested: &[String], granted: &[String]) -> Vec<String> {
    filter_missing(requested, |name| contains_name(granted, name))
}

fn contains_name(names: &[String], name: &str) -> bool {
    names.iter().any(|existing| existing.trim_end_matches('/') == name.trim_end_matches('/'))
}

/// Prevents TOML injection: the plugin controls `text`, and the operator pastes it. TOML accepts JSON's escapes.
fn quote_string(text: &str) -> String {
    Value::from(text).to_string()
}

fn covers_pattern(grant: &HostPattern, requested: &HostPattern) -> bool {
    let covers_hosts = match (&grant.hosts, &requested.hosts) {
        (HostMatcher::Any, HostMatcher::Subdomains(_) | HostMatcher::Name(_)) => true,
        (HostMatcher::Subdomains(suffix), HostMatcher::Subdomains(name) | HostMatcher::Name(name)) => {
            name.ends_with(suffix)
        }
        (HostMatcher::Network(network), HostMatcher::Network(subnet)) => network.contains(subnet),
        (HostMatcher::Loopback, HostMatcher::Network(subnet)) => subnet.addr().is_loopback(),
        (granted, requested) => granted == requested,
    };
    covers_hosts && grant.tls == requested.tls && (grant.port.is_none() || grant.port == requested.port)
}
