//! `warren logs`.

use std::{io, time::Duration};

use warren_host_server::admin_api::{LogLine, LogPage, LogQuery};

use super::{
    admin_client::ConnectionOptions,
    output::{format_text, indent_lines, print_as_json, print_line},
};

const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// The largest `limit` that the admin API accepts.
const MAX_PAGE_SIZE: u32 = 1000;

#[derive(clap::Args)]
pub struct LogsOptions {
    /// Keep printing new lines, also across a restart of the host
    #[arg(long, short)]
    follow: bool,
    /// Filter by tenant
    #[arg(long, env = "WARREN_TENANT")]
    tenant: Option<String>,
    /// Filter by agent
    #[arg(long)]
    agent: Option<String>,
    /// Filter by task
    #[arg(long, value_name = "ID")]
    task: Option<String>,
    /// The lowest level to show
    #[arg(long, ignore_case = true, value_parser = ["debug", "info", "warn", "error"])]
    level: Option<String>,
    /// How many of the latest lines to start with, up to 1000
    #[arg(long, short = 'n', value_name = "N", default_value_t = 200)]
    limit: u32,
    #[command(flatten)]
    connection: ConnectionOptions,
}

pub async fn print_logs(options: LogsOptions) -> anyhow::Result<()> {
    let LogsOptions { follow, tenant, agent, task, level, limit, connection } = options;
    let client = connection.create_client()?;
    let mut query = LogQuery { tenant, agent, task, level, limit: Some(limit.to_string()), after: None };
    let mut is_disconnected = false;
    loop {
        let page: LogPage = match client.get(&["logs"], &query).await {
            Ok(response) => response.body,
            // After the first page, a transport error may mean that the host is restarting.
            Err(error) if query.after.is_some() && error.is::<warren_host_outbound::Error>() => {
                if !std::mem::replace(&mut is_disconnected, true) {
                    eprintln!("warning: {}; trying again", error.root_cause());
                }
                tokio::time::sleep(POLL_INTERVAL).await;
                continue;
            }
            Err(error) => return Err(error),
        };
        for line in &page.lines {
            if client.is_json() { print_as_json(line)? } else { print_log_line(line)? }
        }
        if !follow {
            return Ok(());
        }
        is_disconnected = false;
        query.limit = Some(MAX_PAGE_SIZE.to_string());
        query.after = Some(page.cursor);
        if page.lines.is_empty() {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
}

fn print_log_line(line: &LogLine) -> io::Result<()> {
    let [level, tenant, agent, task] = [&*line.level, &line.tenant, &line.agent, &line.task].map(format_text);
    print_line(format_args!("{} {level:5} {tenant}/{agent} {task} {}", line.at, indent_lines(&line.text)))
}
