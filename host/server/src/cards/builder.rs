//! Builds the A2A 1.0 card of a base.

use std::sync::Arc;

use serde_json::{Map, Value, json};
use warren_host_a2a::{self as a2a, ErrorKind};
use warren_host_config::{Card, ServerConfig};
use warren_host_core::{Agent, Catalog, Tenant};

use super::{public_address::PublicAddress, tenant_card::build_tenant_card};
use crate::base::Base;

/// Builds the cards of a base that has at least one agent, for one public address.
pub(super) struct CardBuilder<'a> {
    config: &'a ServerConfig,
    tenant: &'a Tenant,
    agents: Vec<&'a Agent>,
    base: Base<'a>,
    address: &'a PublicAddress,
}

impl<'a> CardBuilder<'a> {
    pub fn new(catalog: &'a Catalog, base: Base<'a>, address: &'a PublicAddress) -> a2a::Result<Self> {
        let tenant = base.find_tenant(catalog)?;
        let agents = match base.find_agent(tenant)? {
            Some(agent) => vec![&**agent],
            None => tenant.agents.values().map(Arc::as_ref).collect(),
        };
        if agents.is_empty() {
            return Err(ErrorKind::NotFound.with_message("no agent is deployed here yet"));
        }
        Ok(Self { config: &catalog.config.server, tenant, agents, base, address })
    }

    /// False for a tenant without credentials, because only an authenticated caller may request the extended card.
    pub fn has_extended_card(&self) -> bool {
        self.tenant.config.has_credentials()
            && self.agents.iter().any(|agent| agent.config.grants.extended_card.is_some())
    }

    pub fn build_public_card(&self) -> Value {
        self.build_card(|agent| agent.card.clone())
    }

    pub fn build_extended_card(&self) -> Value {
        self.build_card(|agent| match &agent.config.grants.extended_card {
            Some(overrides) => agent.card.resolve(agent.name(), overrides).into(),
            None => agent.card.clone(),
        })
    }

    fn build_card(&self, get_card: impl Fn(&Agent) -> Arc<Card>) -> Value {
        let source_card = match self.agents.as_slice() {
            [agent] => get_card(agent),
            agents => {
                let cards: Vec<_> = agents.iter().map(|agent| (&**agent.name(), get_card(agent))).collect();
                build_tenant_card(&self.tenant.name, &cards).into()
            }
        };
        let mut card = source_card.to_a2a();
        card["supportedInterfaces"] = self.build_interfaces().into();
        if self.has_extended_card() {
            card["capabilities"]["extendedAgentCard"] = true.into();
        }
        let schemes = self.build_security_schemes();
        if schemes.is_empty() {
            return card;
        }
        let build_requirements = |scopes: &[String]| {
            let scopes = if scopes.is_empty() { json!({}) } else { json!({ "list": scopes }) };
            Vec::from_iter(schemes.iter().map(|(name, _)| json!({ "schemes": { *name: scopes } })))
        };
        for (index, skill) in source_card.skills.iter().enumerate().filter(|(_, skill)| !skill.scopes.is_empty()) {
            card["skills"][index]["securityRequirements"] = build_requirements(&skill.scopes).into();
        }
        // As in OpenAPI, an empty alternative makes credentials optional.
        let anonymous = self.tenant.config.public.then(|| json!({}));
        card["securityRequirements"] = build_requirements(&[]).into_iter().chain(anonymous).collect();
        card["securitySchemes"] =
            Map::from_iter(schemes.into_iter().map(|(name, scheme)| (name.into(), scheme))).into();
        card
    }

    /// In order of preference.
    fn build_interfaces(&self) -> Vec<Value> {
        let path = self.base.to_path();
        let mut interfaces = Vec::new();
        let url = format!("{}{path}", self.address.url);
        if self.config.supports_version("1.0") {
            let mut grpc = build_interface(&self.address.grpc_address, "GRPC", "1.0");
            if !path.is_empty() {
                grpc["tenant"] = self.base.to_string().into();
            }
            interfaces.extend([
                build_interface(&url, "JSONRPC", "1.0"),
                build_interface(&url, "HTTP+JSON", "1.0"),
                grpc,
            ]);
        }
        if self.config.supports_version("0.3") {
            interfaces.push(build_interface(&url, "JSONRPC", "0.3"));
        }
        interfaces
    }

    fn build_security_schemes(&self) -> Vec<(&'static str, Value)> {
        let config = &self.tenant.config;
        let mut schemes = Vec::new();
        if !config.keys.is_empty() {
            schemes.push(("bearer", json!({ "httpAuthSecurityScheme": { "scheme": "Bearer" } })));
            schemes.push(("apiKey", json!({ "apiKeySecurityScheme": { "location": "header", "name": "X-API-Key" } })));
        }
        if let Some(oidc) = &config.oidc {
            let url = format!("{}/.well-known/openid-configuration", oidc.issuer.trim_end_matches('/'));
            schemes.push(("oidc", json!({ "openIdConnectSecurityScheme": { "openIdConnectUrl": url } })));
        }
        schemes
    }
}

fn build_interface(url: &str, binding: &str, version: &str) -> Value {
    json!({ "url": url, "protocolBinding": binding, "protocolVersion": version })
}
