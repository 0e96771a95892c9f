//! `warren state`.

use std::io;

use bytes::Bytes;
use http::Method;
use warren_host_config::{DEFAULT_TENANT, Name};
use warren_host_server::admin_api::{StateDeletion, StatePage, StateQuery};

use super::{
    admin_client::ConnectionOptions,
    arguments::parse_name,
    confirmation::ConfirmationOptions,
    output::{escape_text, format_size, format_text, print_line, print_table},
};

#[derive(clap::Args)]
pub struct StateOptions {
    /// The tenant
    #[arg(long, env = "WARREN_TENANT", value_parser = parse_name, default_value = DEFAULT_TENANT)]
    tenant: Name,
    /// Filter by agent
    #[arg(long)]
    agent: Option<String>,
    /// Filter by caller; '' is the anonymous caller
    #[arg(long)]
    caller: Option<String>,
    /// Filter by context
    #[arg(long, value_name = "ID", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    context: Option<String>,
    /// Select only the state that all of an agent's tasks share
    #[arg(long, conflicts_with_all = ["caller", "context"])]
    shared: bool,
    /// Filter by key
    #[arg(long)]
    key: Option<String>,
    /// Filter by the start of the key
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    prefix: Option<String>,
    /// Delete every matching entry
    #[arg(long, conflicts_with_all = ["limit", "page"])]
    delete: bool,
    #[command(flatten)]
    confirmation: ConfirmationOptions,
    /// The page size, up to 1000 [default: 100]
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
    /// Continue from an earlier page
    #[arg(long, value_name = "TOKEN", allow_hyphen_values = true)]
    page: Option<String>,
    #[command(flatten)]
    connection: ConnectionOptions,
}

pub async fn run_state_command(options: StateOptions) -> anyhow::Result<()> {
    let client = options.connection.create_client()?;
    let query = StateQuery {
        agent: options.agent,
        caller: options.caller,
        context: options.context.or(options.shared.then(String::new)),
        key: options.key,
        prefix: options.prefix,
        limit: options.limit.map(|limit| limit.to_string()),
        page_token: options.page,
    };
    let path = ["tenants", options.tenant.as_str(), "state"];
    if !options.delete {
        return client.print_response(&client.get(&path, &query).await?, print_page);
    }
    options.confirmation.confirm_deletion(&describe_selection(&options.tenant, &query))?;
    let response = client.send_request::<StateDeletion>(Method::DELETE, &path, &query, Bytes::new()).await?;
    client.print_response(&response, |deletion| {
        print_line(format_args!("State entries deleted: {}", deletion.state_entries))
    })
}

fn describe_selection(tenant: &Name, query: &StateQuery) -> String {
    let scope = if query.context.as_deref() == Some("") { "shared state" } else { "state" };
    let context = query.context.clone().filter(|context| !context.is_empty());
    let filters = [
        ("agent", &query.agent),
        ("caller", &query.caller),
        ("context", &context),
        ("key", &query.key),
        ("prefix", &query.prefix),
    ];
    let conditions: Vec<_> = filters
        .iter()
        .filter_map(|(name, value)| Some(format!("{name} \"{}\"", escape_text(value.as_ref()?))))
        .collect();
    if conditions.is_empty() {
        format!("all {scope} of tenant {tenant}")
    } else {
        format!("the {scope} of tenant {tenant} with {}", conditions.join(", "))
    }
}

fn print_page(page: &StatePage) -> io::Result<()> {
    let rows = page.entries.iter().map(|entry| {
        let context = if entry.context_id.is_empty() { "(shared)".into() } else { format_text(&entry.context_id) };
        [
            format_text(&entry.agent),
            format_text(&entry.caller),
            context,
            format_text(&entry.key),
            format_size(entry.bytes),
        ]
    });
    print_table(["AGENT", "CALLER", "CONTEXT", "KEY", "SIZE"], rows)?;
    match &page.next_page_token {
        Some(token) => print_line(format_args!("\nMore entries follow: add --page {}", escape_text(token))),
        None => Ok(()),
    }
}
