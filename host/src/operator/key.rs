//! `warren key`.

use serde_json::json;
use warren_host_config::{DEFAULT_TENANT, KeyHash, Name, generate_key};

use super::{
    arguments::parse_name,
    output::{print_json, print_line},
};

#[derive(clap::Args)]
pub struct KeyOptions {
    /// The caller that the key identifies; tasks belong to this name
    #[arg(value_parser = parse_name, default_value = "client")]
    name: Name,
    /// The tenant that accepts the key
    #[arg(long, value_parser = parse_name, default_value = DEFAULT_TENANT)]
    tenant: Name,
    /// The caller's scopes, such as read,write
    #[arg(long = "scope", alias = "scopes", value_name = "SCOPE", value_delimiter = ',')]
    scopes: Vec<String>,
    /// Generate the tenant's deploy key, which can upload plugins but cannot call agents
    #[arg(long, conflicts_with_all = ["name", "scopes"])]
    deploy: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn generate_api_key(KeyOptions { name, tenant, scopes, deploy, json }: KeyOptions) -> anyhow::Result<()> {
    let key = generate_key();
    let sha256 = KeyHash::from_key(&key).to_string();
    let config_key = if deploy { "deploy_key".into() } else { format!("keys.{name}") };
    let scopes: Vec<_> = scopes.iter().flat_map(|list| list.split_whitespace()).collect();
    let scopes = if scopes.is_empty() { String::new() } else { format!(", scopes = {}", toml::Value::from(scopes)) };
    let toml = format!("[tenants.{tenant}]\n{config_key} = {{ sha256 = \"{sha256}\"{scopes} }}");
    Ok(if json {
        print_json(&json!({ "key": key, "sha256": sha256, "toml": toml }).to_string())
    } else {
        print_line(format_args!(
            "The key, which is not stored anywhere:\n\n{key}\n\nAdd its hash to warren.toml:\n\n{toml}"
        ))
    }?)
}
