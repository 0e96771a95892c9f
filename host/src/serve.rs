//! `warren serve`: runs a host until a signal starts a graceful shutdown.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::ensure;
use tokio::signal::unix::{SignalKind, signal};
use warren_host_config::Config;
use warren_host_core::Paths;
use warren_host_server::Listener;

use crate::{
    telemetry,
    wiring::{Host, PluginServices},
};

pub const DEFAULT_ADDRESS: &str = "127.0.0.1:8000";

/// The name of the data directory within the plugin directory, unless `--data` is given.
pub const DEFAULT_DATA_DIRECTORY: &str = ".warren";

#[derive(clap::Args)]
pub struct ServeOptions {
    /// The directory to serve: NAME.wasm is agent NAME, and TENANT/NAME.wasm is that tenant's
    pub dir: PathBuf,
    /// The address to listen on
    #[arg(long, value_name = "ADDR", default_value = DEFAULT_ADDRESS)]
    pub listen: String,
    /// The data directory, for tasks and keys [default: DIR/.warren]
    #[arg(long, value_name = "DIR")]
    pub data: Option<PathBuf>,
    /// The config file [default: DIR/warren.toml, if there is one]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The cache directory for compiled plugins; only Warren may write to it [default: cache in the data directory]
    #[arg(long, value_name = "DIR", env = "WARREN_CACHE")]
    pub cache: Option<PathBuf>,
}

impl ServeOptions {
    pub fn resolve_paths(&self) -> anyhow::Result<Paths> {
        ensure!(self.dir.is_dir(), "{} is not a directory", self.dir.display());
        if let Some(config) = &self.config {
            ensure!(config.is_file(), "there is no file {}", config.display());
        }
        let resolve_path = |explicit_path: &Option<PathBuf>, default: PathBuf| {
            std::path::absolute(explicit_path.clone().unwrap_or(default))
        };
        let data = resolve_path(&self.data, self.dir.join(DEFAULT_DATA_DIRECTORY))?;
        Ok(Paths {
            plugins: std::path::absolute(&self.dir)?,
            config: resolve_path(&self.config, self.dir.join("warren.toml"))?,
            cache: resolve_path(&self.cache, data.join("cache"))?,
            data,
        })
    }
}

pub async fn serve_directory(options: ServeOptions) -> anyhow::Result<()> {
    let paths = options.resolve_paths()?;
    let config = Config::load(&paths.config)?;
    let telemetry = telemetry::init_telemetry(&config)?;
    // With a SIGXFSZ handler, a write past the file size limit returns an error instead of killing the process.
    let _xfsz_handler = signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?;

    // Bind first, so that a port conflict is reported immediately and early clients wait in the accept backlog.
    let listener = Listener::bind(&options.listen).await?;
    let services = PluginServices::open(Arc::new(config), &paths.data, &paths.cache).await?;
    telemetry.set_egress_client(services.egress.clone());
    let registry = services.registry.clone();
    let host = Host::start(services, paths, listener.address()).await?;

    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut wait_for_signal = async || {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    let graceful_shutdown = async {
        wait_for_signal().await;
        tracing::info!("shutting down once running tasks end; signal again to stop now");
        tokio::select! {
            () = host.shutdown.drain(registry.get_catalog().config.server.shutdown_grace.0) => {}
            () = wait_for_signal() => host.shutdown.drain(Duration::ZERO).await,
        }
    };
    // Scripts wait for this line, so it bypasses the log, whose filter and format are configurable.
    println!("Listening on {}", host.server.url());
    listener.serve(host.server.clone(), graceful_shutdown).await;

    host.stop().await;
    telemetry.flush().await;
    Ok(())
}
