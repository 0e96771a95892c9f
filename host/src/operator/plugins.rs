//! `warren deploy`, `versions`, `rollback` and `remove`.

use std::{io, path::PathBuf};

use anyhow::anyhow;
use bytes::Bytes;
use http::Method;
use warren_host_config::{DEFAULT_TENANT, Name};
use warren_host_server::admin_api::{DeploymentHistory, DeploymentResult, EmptyQuery, Overview, RollbackQuery};

use super::{
    admin_client::{AdminClient, ConnectionOptions},
    agents::print_missing_grants,
    arguments::{get_plugin_name, parse_name, read_plugin},
    output::{format_digest, format_optional, format_size, format_text, print_line, print_table},
};

#[derive(clap::Args)]
struct TenantOptions {
    /// The tenant [default: the deploy key's, or else `default`]
    #[arg(long, env = "WARREN_TENANT", value_parser = parse_name)]
    tenant: Option<Name>,
    #[command(flatten)]
    connection: ConnectionOptions,
}

#[derive(clap::Args)]
pub struct DeployOptions {
    /// The component, such as planner.wasm
    file: PathBuf,
    /// The plugin's name on the host [default: the file name]
    #[arg(long, value_parser = parse_name)]
    name: Option<Name>,
    #[command(flatten)]
    target: TenantOptions,
}

#[derive(clap::Args)]
pub struct PluginOptions {
    /// The plugin's name, which is the agent's unless warren.toml gives it another `plugin`
    #[arg(value_parser = |text: &str| parse_name(text.trim().trim_end_matches(".wasm")))]
    name: Name,
    #[command(flatten)]
    target: TenantOptions,
}

#[derive(clap::Args)]
pub struct RollbackOptions {
    /// The version, or a prefix of it, from `warren versions` [default: the one before the current one]
    #[arg(long, value_name = "VERSION")]
    to: Option<String>,
    #[command(flatten)]
    plugin: PluginOptions,
}

impl TenantOptions {
    /// Returns a client and the tenant name, which is requested from the host if `--tenant` is not set.
    async fn resolve_tenant(self) -> anyhow::Result<(AdminClient, String)> {
        let client = self.connection.create_client()?;
        let tenant = match self.tenant {
            Some(tenant) => tenant.to_string(),
            // The admin token always lists the default tenant, so any other single tenant belongs to a deploy key.
            None => match &client.get::<Overview>(&["tenants"], &EmptyQuery {}).await?.body.tenants[..] {
                [tenant] => tenant.name.to_string(),
                _ => DEFAULT_TENANT.into(),
            },
        };
        Ok((client, tenant))
    }
}

pub async fn deploy_plugin(DeployOptions { file, name, target }: DeployOptions) -> anyhow::Result<()> {
    let wasm = read_plugin(&file)?;
    let name =
        name.map_or_else(|| get_plugin_name(&file), Ok).map_err(|error| anyhow!("{error}; give one with --name"))?;
    let (client, tenant) = target.resolve_tenant().await?;
    let path = ["tenants", &tenant, "plugins", name.as_str()];
    let response = client.send_request(Method::PUT, &path, &EmptyQuery {}, wasm).await?;
    client.print_response(&response, print_deployment_result)
}

pub async fn roll_back_plugin(RollbackOptions { to, plugin }: RollbackOptions) -> anyhow::Result<()> {
    let (client, tenant) = plugin.target.resolve_tenant().await?;
    let path = ["tenants", &tenant, "plugins", plugin.name.as_str(), "rollback"];
    let response = client.send_request(Method::POST, &path, &RollbackQuery { version: to }, Bytes::new()).await?;
    client.print_response(&response, print_deployment_result)
}

pub async fn remove_plugin(PluginOptions { name, target }: PluginOptions) -> anyhow::Result<()> {
    let (client, tenant) = target.resolve_tenant().await?;
    let path = ["tenants", &tenant, "plugins", name.as_str()];
    let response = client.send_request(Method::DELETE, &path, &EmptyQuery {}, Bytes::new()).await?;
    client.print_response(&response, print_deployment_result)
}

pub async fn list_versions(PluginOptions { name, target }: PluginOptions) -> anyhow::Result<()> {
    let (client, tenant) = target.resolve_tenant().await?;
    let response = client.get(&["tenants", &tenant, "plugins", name.as_str()], &EmptyQuery {}).await?;
    client.print_response(&response, print_history)
}

fn print_deployment_result(result: &DeploymentResult) -> io::Result<()> {
    let plugin = format!("{}/{}", format_text(&result.tenant), format_text(&result.name));
    let digest = format_digest(result.version.as_deref());
    print_line(match (&result.version, &result.previous) {
        (None, _) => format!("{plugin} is removed"),
        (_, None) => format!("{plugin} now serves {digest}"),
        (current, previous) if current == previous => format!("{plugin} already serves {digest}"),
        (_, previous) => format!("{plugin} now serves {digest}, in place of {}", format_digest(previous.as_deref())),
    })?;
    result.agents.iter().try_for_each(|agent| {
        print_line(format_args!("Agent {} is at {}", format_text(&agent.name), format_text(&agent.path)))?;
        print_missing_grants(&result.tenant, agent)
    })
}

fn print_history(history: &DeploymentHistory) -> io::Result<()> {
    let rows = history.deployments.iter().enumerate().map(|(index, deployment)| {
        let status = match deployment.version {
            None => "removed",
            Some(_) if index == 0 => "serving",
            Some(_) => "",
        };
        [
            format_digest(deployment.version.as_deref()),
            format_optional(deployment.card_version.as_deref()),
            format_size(deployment.size),
            deployment.source.as_str().into(),
            deployment.at.to_string(),
            status.into(),
        ]
    });
    print_table(["VERSION", "CARD", "SIZE", "SOURCE", "DEPLOYED", ""], rows)
}
