//! `warren usage`.

use warren_host_server::admin_api::{StorageRow, UsageQuery, UsageReport, UsageRow};

use super::{
    admin_client::ConnectionOptions,
    output::{format_size, format_text, print_line, print_table},
};

#[derive(clap::Args)]
pub struct UsageOptions {
    /// Filter by tenant
    #[arg(long, env = "WARREN_TENANT")]
    tenant: Option<String>,
    /// The start time, such as 30d or 2026-01-01T00:00:00Z
    #[arg(long, value_name = "WHEN", default_value = "24h")]
    since: String,
    /// A row for each interval of this length, such as 1h or 1d [default: totals]
    #[arg(long, value_name = "SPAN")]
    step: Option<String>,
    #[command(flatten)]
    connection: ConnectionOptions,
}

pub async fn print_usage(UsageOptions { tenant, since, step, connection }: UsageOptions) -> anyhow::Result<()> {
    let client = connection.create_client()?;
    let query = UsageQuery { tenant, since: Some(since), step };
    let response = client.get::<UsageReport>(&["usage"], &query).await?;
    client.print_response(&response, |report| {
        let rows = if query.step.is_some() { &report.series } else { &report.totals };
        print_table(
            ["FROM", "TENANT", "AGENT", "TASKS", "TURNS", "FAILED", "CPU", "IN", "OUT", "TOKENS"],
            rows.iter().map(format_usage_row),
        )?;
        print_line("")?;
        print_table(["TENANT", "STORED", "QUOTA"], report.storage.iter().map(format_storage_row))
    })
}

fn format_usage_row(row: &UsageRow) -> [String; 10] {
    [
        row.at.to_string(),
        format_text(&row.tenant),
        format_text(&row.agent),
        row.tasks.to_string(),
        row.turns.to_string(),
        row.failures.to_string(),
        format!("{:.3}s", row.cpu_micros as f64 / 1e6),
        format_size(row.bytes_in),
        format_size(row.bytes_out),
        row.tokens.to_string(),
    ]
}

fn format_storage_row(row: &StorageRow) -> [String; 3] {
    [format_text(&row.tenant), format_size(row.bytes), format_size(row.quota)]
}
