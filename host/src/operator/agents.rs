//! `warren agents`, and the agent description that `inspect` and `deploy` share.

use std::io;

use anyhow::bail;
use warren_host_config::RequestedGrants;
use warren_host_server::admin_api::{AgentReport, Overview, TenantQuery};

use super::{
    admin_client::ConnectionOptions,
    output::{
        format_digest, format_list, format_optional, format_size, format_text, indent_lines, print_as_json,
        print_fields, print_line, print_table,
    },
};

#[derive(clap::Args)]
pub struct AgentsOptions {
    /// Show this agent in full
    name: Option<String>,
    /// Filter by tenant
    #[arg(long, env = "WARREN_TENANT")]
    tenant: Option<String>,
    #[command(flatten)]
    connection: ConnectionOptions,
}

pub async fn list_agents(AgentsOptions { name, tenant, connection }: AgentsOptions) -> anyhow::Result<()> {
    let client = connection.create_client()?;
    let response = client.get(&["tenants"], &TenantQuery { tenant }).await?;
    let Some(name) = name else { return client.print_response(&response, print_overview) };
    let matches: Vec<_> = iter_agents(&response.body).filter(|(_, agent)| *agent.name == *name).collect();
    match matches[..] {
        [] => bail!("there is no agent {name:?}; `warren agents` lists them, and those that did not load"),
        [(_, agent)] if client.is_json() => Ok(print_as_json(agent)?),
        [(tenant, agent)] => Ok(print_agent(tenant, agent)?),
        _ => bail!("{} tenants have an agent {name:?}; choose with --tenant", matches.len()),
    }
}

/// Yields `(tenant name, agent)` pairs.
fn iter_agents(overview: &Overview) -> impl Iterator<Item = (&str, &AgentReport)> {
    overview.tenants.iter().flat_map(|tenant| tenant.agents.iter().map(|agent| (&*tenant.name, agent)))
}

fn print_overview(overview: &Overview) -> io::Result<()> {
    let rows = iter_agents(overview).map(|(tenant, agent)| {
        [
            format_text(tenant),
            format_text(&agent.name),
            format_digest(Some(&agent.version)),
            format_optional(agent.deployment.as_ref().map(|deployment| deployment.source.as_str())),
            format_list(agent.card.skills.iter().map(|skill| &skill.id)),
            format_list(agent.ungranted.iter().flat_map(|ungranted| &ungranted.names)),
        ]
    });
    print_table(["TENANT", "AGENT", "VERSION", "SOURCE", "SKILLS", "NOT GRANTED"], rows)?;
    for problem in &overview.problems {
        let subject = format_text(&problem.subject);
        let tenant = problem.tenant.as_ref().map(|tenant| format!(" of tenant {}", format_text(tenant)));
        let message = indent_lines(&problem.message);
        print_line(format_args!("\nProblem with {subject}{}: {message}", tenant.unwrap_or_default()))?;
    }
    Ok(())
}

pub fn print_agent(tenant: &str, agent: &AgentReport) -> io::Result<()> {
    let AgentReport { card, limits, .. } = agent;
    print_fields([
        ("Agent", format!("{} {}", format_text(&card.name), format_text(&card.version))),
        ("Description", format_text(&card.description)),
        ("Path", format_text(&agent.path)),
        ("Version", format_text(&agent.version)),
        (
            "Size",
            format!("{}, and {} of memory at the start", format_size(agent.size), format_size(agent.initial_memory)),
        ),
        ("Takes", format_list(&card.input_modes)),
        ("Gives", format_list(&card.output_modes)),
        ("Extensions", format_list(card.extensions.iter().map(|extension| &extension.uri))),
        ("Resumable", if agent.resumable { "yes" } else { "no" }.into()),
        (
            "Limits",
            format!(
                "memory {}, cpu {}s, turn {}s, output {}",
                format_size(limits.memory),
                limits.cpu_seconds,
                limits.turn_seconds,
                format_size(limits.output)
            ),
        ),
    ])?;
    print_line("")?;
    let skill_rows = card
        .skills
        .iter()
        .map(|skill| [format_text(&skill.id), format_list(&skill.scopes), format_text(&skill.description)]);
    print_table(["SKILL", "SCOPES", "DESCRIPTION"], skill_rows)?;
    print_line("\nImports")?;
    agent.imports.iter().try_for_each(|import| print_line(format_args!("  {}", format_text(import))))?;
    print_grants(&agent.grants)?;
    print_missing_grants(tenant, agent)
}

fn print_grants(grants: &RequestedGrants) -> io::Result<()> {
    let RequestedGrants { agents, folders, hosts, models, secrets, settings, tools } = grants;
    let names_by_kind = [
        ("agents", agents),
        ("folders", folders),
        ("hosts", hosts),
        ("models", models),
        ("secrets", secrets),
        ("settings", settings),
        ("tools", tools),
    ];
    let mut granted = names_by_kind.into_iter().filter(|(_, names)| !names.is_empty()).peekable();
    print_line(if granted.peek().is_some() { "\nGranted" } else { "\nNothing is granted." })?;
    granted.try_for_each(|(kind, names)| print_line(format_args!("  {kind}: {}", format_list(names))))
}

pub fn print_missing_grants(tenant: &str, agent: &AgentReport) -> io::Result<()> {
    if !agent.ungranted.is_empty() {
        print_line("\nIt asks for more than it is granted. To grant that, add to warren.toml:\n")?;
        print_line(format_args!("[tenants.{}.agents.{}]", format_text(tenant), format_text(&agent.name)))?;
    }
    agent.ungranted.iter().try_for_each(|ungranted| print_line(format_text(&ungranted.line)))
}
