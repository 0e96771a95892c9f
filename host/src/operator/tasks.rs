//! `warren tasks`.

use std::io;

use bytes::Bytes;
use http::Method;
use warren_host_a2a::{Content, Part};
use warren_host_server::admin_api::{
    EmptyQuery, TaskDetail, TaskPage, TaskQuery, TaskSummary, Timeline, TimelineEntry, TimelineQuery,
};

use super::{
    admin_client::{AdminClient, ConnectionOptions},
    output::{format_digest, format_optional, format_text, indent_lines, print_fields, print_line, print_table},
};

/// Longer parts are truncated in a timeline. `--json` prints them in full.
const MAX_PRINTED_PART_BYTES: usize = 400;

#[derive(clap::Args)]
pub struct TasksOptions {
    /// Show this task, with its timeline and children
    id: Option<String>,
    /// Cancel the task, and those that it delegated
    #[arg(long, requires = "id")]
    cancel: bool,
    /// Filter by tenant
    #[arg(long, env = "WARREN_TENANT")]
    tenant: Option<String>,
    /// Filter by agent
    #[arg(long)]
    agent: Option<String>,
    /// Filter by caller
    #[arg(long)]
    caller: Option<String>,
    /// Filter by context
    #[arg(long, value_name = "ID")]
    context: Option<String>,
    /// Filter by state, such as working, input-required or failed
    #[arg(long)]
    state: Option<String>,
    /// List tasks updated since this time, such as 15m or 2026-01-02T03:04:05Z
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
    /// The page size, up to 500
    #[arg(long, value_name = "N", default_value_t = 20)]
    limit: u32,
    /// Continue from an earlier page
    #[arg(long, value_name = "TOKEN", allow_hyphen_values = true)]
    page: Option<String>,
    #[command(flatten)]
    connection: ConnectionOptions,
}

pub async fn run_tasks_command(options: TasksOptions) -> anyhow::Result<()> {
    let TasksOptions { id, cancel, tenant, agent, caller, context, state, since, limit, page, connection } = options;
    let client = connection.create_client()?;
    match id.as_deref().map(str::trim) {
        Some(task_id) if cancel => cancel_task(&client, task_id).await,
        Some(task_id) => print_task(&client, task_id).await,
        None => {
            let limit = Some(limit.to_string());
            let query = TaskQuery { tenant, agent, caller, context, state, since, limit, page_token: page };
            client.print_response(&client.get(&["tasks"], &query).await?, print_task_page)
        }
    }
}

async fn cancel_task(client: &AdminClient, task_id: &str) -> anyhow::Result<()> {
    let response =
        client.send_request(Method::POST, &["tasks", task_id, "cancel"], &EmptyQuery {}, Bytes::new()).await?;
    client.print_response(&response, |task: &TaskSummary| {
        print_line(format_args!("Task {} is {}", format_text(&task.id), format_text(&task.state)))
    })
}

fn print_task_page(page: &TaskPage) -> io::Result<()> {
    print_task_table(&page.tasks)?;
    if let Some(token) = &page.next_page_token {
        print_line(format_args!("\n{} in all. For more: --page {}", page.total, format_text(token)))?;
    }
    Ok(())
}

fn print_task_table(tasks: &[TaskSummary]) -> io::Result<()> {
    let rows = tasks.iter().map(|task| {
        [&*task.id, &task.tenant, &task.agent, &task.caller, &task.state, &task.updated.to_string()].map(format_text)
    });
    print_table(["TASK", "TENANT", "AGENT", "CALLER", "STATE", "UPDATED"], rows)
}

async fn print_task(client: &AdminClient, task_id: &str) -> anyhow::Result<()> {
    let response = client.get::<TaskDetail>(&["tasks", task_id], &EmptyQuery {}).await?;
    client.print_response(&response, |detail| print_task_summary(&detail.summary))?;
    if client.is_json() {
        return Ok(());
    }
    let TaskDetail { mut timeline, children, .. } = response.body;
    loop {
        timeline.entries.iter().try_for_each(print_timeline_entry)?;
        if !timeline.has_more {
            break;
        }
        let query = TimelineQuery { after: Some(timeline.next.to_string()) };
        timeline = client.get::<Timeline>(&["tasks", task_id, "timeline"], &query).await?.body;
    }
    if !children.is_empty() {
        print_line("\nIt delegated:")?;
        print_task_table(&children)?;
    }
    Ok(())
}

fn print_task_summary(task: &TaskSummary) -> io::Result<()> {
    print_fields([
        ("Task", format_text(&task.id)),
        ("State", format_text(&task.state)),
        ("Tenant", format_text(&task.tenant)),
        ("Caller", format_text(&task.caller)),
        ("Agent", format_text(&task.agent)),
        ("Skill", format_text(&task.skill)),
        ("Context", format_text(&task.context_id)),
        ("Parent", format_optional(task.parent.as_deref())),
        ("Version", format_digest(Some(&task.version))),
    ])?;
    print_line("")
}

fn print_timeline_entry(entry: &TimelineEntry) -> io::Result<()> {
    let (kind, parts) = match (&entry.status, &entry.artifact) {
        (Some(status), _) => (status.state.as_label(), status.message.as_ref().map(|message| &message.parts)),
        (None, Some(chunk)) => (if chunk.append { "chunk" } else { "artifact" }, Some(&chunk.artifact.parts)),
        (None, None) => ("message", entry.received.as_ref().map(|received| &received.message.parts)),
    };
    let texts: Vec<_> = parts.into_iter().flatten().map(format_part).collect();
    let timestamp = entry.status.as_ref().map(|status| status.timestamp.to_string()).unwrap_or_default();
    print_line(format!("{timestamp:24}  {kind:14}  {}", texts.join(" ")).trim_end())
}

fn format_part(part: &Part) -> String {
    let text = match &part.content {
        Content::Text(text) | Content::Url(text) => text,
        Content::Data(data) => data.as_str(),
        Content::Bytes(_) => {
            let [filename, media_type] =
                [&part.filename, &part.media_type].map(|field| format_optional(field.as_deref()));
            return format!("[file {filename}, {media_type}]");
        }
    };
    let prefix = &text[..text.floor_char_boundary(MAX_PRINTED_PART_BYTES)];
    indent_lines(prefix) + if prefix.len() < text.len() { "…" } else { "" }
}
