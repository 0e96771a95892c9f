//! `warren erase`.

use std::io;

use anyhow::ensure;
use bytes::Bytes;
use http::Method;
use warren_host_config::Name;
use warren_host_server::admin_api::{ErasureQuery, ErasureReport};

use super::{
    admin_client::ConnectionOptions,
    arguments::parse_name,
    confirmation::ConfirmationOptions,
    output::{escape_text, format_list, print_line, print_table},
};

#[derive(clap::Args)]
pub struct EraseOptions {
    /// The tenant. It has no default, and WARREN_TENANT does not set it
    #[arg(long, value_parser = parse_name)]
    tenant: Name,
    /// Delete only this caller's tasks, push configs and context state; '' is the anonymous caller
    #[arg(long)]
    caller: Option<String>,
    #[command(flatten)]
    confirmation: ConfirmationOptions,
    #[command(flatten)]
    connection: ConnectionOptions,
}

pub async fn erase_data(EraseOptions { tenant, caller, confirmation, connection }: EraseOptions) -> anyhow::Result<()> {
    let client = connection.create_client()?;
    confirmation.confirm_deletion(&match &caller {
        Some(caller) => {
            format!("the tasks, push configs and state of caller \"{}\" in tenant {tenant}", escape_text(caller))
        }
        None => format!("all tasks, push configs, state, plugins and usage of tenant {tenant}"),
    })?;
    let path = ["tenants", tenant.as_str(), "data"];
    let response = client.send_request(Method::DELETE, &path, &ErasureQuery { caller }, Bytes::new()).await?;
    client.print_response(&response, print_report)?;
    ensure!(response.body.complete, "new data kept arriving; revoke the credentials in use, and run this again");
    Ok(())
}

fn print_report(report: &ErasureReport) -> io::Result<()> {
    let counts = [report.canceled_tasks, report.tasks, report.state_entries, report.plugins, report.usage_rows];
    print_table(["CANCELED", "TASKS", "STATE", "PLUGINS", "USAGE"], [counts.map(|count| count.to_string())])?;
    if report.retained_plugins.is_empty() {
        return Ok(());
    }
    print_line(format_args!(
        "\nNo longer served, but still stored: {}. Remove their files from the served directory, and run this again.",
        format_list(&report.retained_plugins)
    ))
}
