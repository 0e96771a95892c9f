//! Operator commands. Those that connect to a host use only its admin API.

mod admin_client;
mod agents;
mod arguments;
mod backup;
mod confirmation;
mod erase;
mod inspect;
mod key;
mod logs;
mod output;
mod plugins;
mod state;
mod tasks;
mod usage;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show a plugin's card, imports, requested grants and problems, without serving it
    Inspect(inspect::InspectOptions),
    /// Generate an API key, and print the line of warren.toml that accepts it
    Key(key::KeyOptions),
    /// Upload a plugin to a running host, which serves it after validation
    Deploy(plugins::DeployOptions),
    /// List a host's agents and load problems, or show one agent with its grants and limits
    Agents(agents::AgentsOptions),
    /// List the versions that a plugin has served
    Versions(plugins::PluginOptions),
    /// Serve an earlier version of a plugin
    Rollback(plugins::RollbackOptions),
    /// Stop serving a plugin; its tasks are kept, and `rollback` restores it
    Remove(plugins::PluginOptions),
    /// List the tasks of all callers, or show or cancel one
    Tasks(tasks::TasksOptions),
    /// List or delete the state that a tenant's agents have stored
    State(state::StateOptions),
    /// Delete all stored data of a tenant or of one caller, after canceling their tasks
    Erase(erase::EraseOptions),
    /// Show what agents have logged
    Logs(logs::LogsOptions),
    /// Show the tasks, CPU time, bytes, tokens and storage that tenants have used
    Usage(usage::UsageOptions),
    /// Write a consistent snapshot of the SQLite store, even while a host is running
    Backup(backup::BackupOptions),
}

pub async fn run_command(command: Command) -> anyhow::Result<()> {
    let result = match command {
        Command::Inspect(options) => inspect::inspect_plugin(options).await,
        Command::Key(options) => key::generate_api_key(options),
        Command::Deploy(options) => plugins::deploy_plugin(options).await,
        Command::Agents(options) => agents::list_agents(options).await,
        Command::Versions(options) => plugins::list_versions(options).await,
        Command::Rollback(options) => plugins::roll_back_plugin(options).await,
        Command::Remove(options) => plugins::remove_plugin(options).await,
        Command::Tasks(options) => tasks::run_tasks_command(options).await,
        Command::State(options) => state::run_state_command(options).await,
        Command::Erase(options) => erase::erase_data(options).await,
        Command::Logs(options) => logs::print_logs(options).await,
        Command::Usage(options) => usage::print_usage(options).await,
        Command::Backup(options) => backup::back_up_store(options),
    };
    // A broken pipe is not a failure: a reader such as `head` closed it after reading enough.
    let is_broken_pipe = |error: &anyhow::Error| {
        error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe)
    };
    result.or_else(|error| if is_broken_pipe(&error) { Ok(()) } else { Err(error) })
}
