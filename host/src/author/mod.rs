//! Commands for plugin authors: `new`, `build`, `test` and `dev`.

mod assets;
mod build;
mod bundle;
mod dev;
mod javascript;
mod language;
mod new;
mod project;
mod project_config;
mod python;
mod rust;
mod test;
mod test_plugin;
mod toolchain;

use std::path::PathBuf;

use self::{
    project::{BuildOptions, Project},
    project_config::ProjectConfig,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create a project with a working agent
    New {
        /// The directory to create; its name is the agent name
        name: PathBuf,
        #[command(flatten)]
        source: new::TemplateOptions,
    },
    /// Build a project into a plugin, fetching its toolchain the first time
    Build {
        #[command(flatten)]
        options: BuildOptions,
        /// Where to write the plugin [default: DIR/NAME.wasm, where NAME is the directory name]
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Build a project, and run its tests with each turn in the real sandbox
    Test(test::TestOptions),
    /// Serve a project, show its logs, and rebuild it whenever its source changes
    Dev {
        #[command(flatten)]
        options: BuildOptions,
        /// The address to listen on
        #[arg(long, value_name = "ADDR", default_value = crate::serve::DEFAULT_ADDRESS)]
        listen: String,
    },
}

pub async fn run_command(command: Command) -> anyhow::Result<()> {
    match command {
        Command::New { name, source } => new::create_project(&name, source),
        Command::Build { options, output } => {
            let project = Project::open(options)?;
            build::build_project(&project, &ProjectConfig::load(&project)?, output.as_deref()).await
        }
        Command::Test(options) => test::test_project(options).await,
        Command::Dev { options, listen } => dev::run_dev_server(Project::open(options)?, listen).await,
    }
}
