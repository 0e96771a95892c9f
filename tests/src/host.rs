//! A `warren serve` process with a temporary directory, on a free loopback port.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::{ExitStatus, Stdio},
};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt as _, BufReader},
    process::{Child, Command},
    time::timeout,
};

use crate::{
    client::{Binding, Client},
    wait::{TIMEOUT, wait_until},
    workspace::{find_binary, get_workspace_root, read_plugin},
};

/// A host's files and environment.
pub struct Setup {
    temp_directory: TempDir,
    env: Vec<(String, String)>,
    listen_address: String,
    open_file_limit: Option<usize>,
}

impl Setup {
    /// Each of `plugins` is `NAME` or `TENANT/NAME`, where NAME is a built plugin.
    pub fn new(plugins: &[&str]) -> Self {
        let temp_directory = TempDir::with_prefix("warren-test-").expect("a temporary directory");
        let setup =
            Self { temp_directory, env: Vec::new(), listen_address: "127.0.0.1:0".into(), open_file_limit: None };
        fs::create_dir(setup.get_plugin_directory()).expect("the plugin directory");
        for path in plugins {
            setup.install_plugin(path, path.rsplit('/').next().unwrap_or(path));
        }
        setup
    }

    pub fn config(self, toml: &str) -> Self {
        self.write_file("warren.toml", toml);
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    pub fn listen(self, listen_address: &str) -> Self {
        Self { listen_address: listen_address.into(), ..self }
    }

    /// Sets the soft and the hard limit of the host's process.
    pub fn open_file_limit(self, limit: usize) -> Self {
        Self { open_file_limit: Some(limit), ..self }
    }

    /// Returns the directory that the host serves.
    pub fn get_plugin_directory(&self) -> PathBuf {
        self.temp_directory.path().join("agents")
    }

    pub fn get_data_directory(&self) -> PathBuf {
        self.temp_directory.path().join("data")
    }

    /// The parent of the plugin and data directories. Tests may put other files here.
    pub fn temp_directory(&self) -> &Path {
        self.temp_directory.path()
    }

    /// Atomically writes the file at `path`, relative to the plugin directory.
    pub fn write_file(&self, path: &str, content: impl AsRef<[u8]>) {
        let staging_path = self.temp_directory().join("staged");
        let target_path = self.get_plugin_directory().join(path);
        fs::create_dir_all(target_path.parent().expect("a parent directory")).expect("the parent directory is created");
        fs::write(&staging_path, content).expect("a staged file");
        fs::rename(staging_path, target_path).expect("the staged file is renamed");
    }

    /// Copies the built plugin `source` to `path`.wasm.
    pub fn install_plugin(&self, path: &str, source: &str) {
        self.write_file(&format!("{path}.wasm"), read_plugin(source));
    }

    /// Returns the host's log, accumulated across restarts.
    pub fn read_log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.temp_directory().join("log")).unwrap_or_default()).into_owned()
    }

    pub async fn wait_for_log(&self, text: &str) {
        wait_until(&format!("the log contains {text:?}"), async || self.read_log().contains(text).then_some(())).await;
    }

    /// Builds a `warren` command with this setup's environment.
    pub fn build_command(&self) -> Command {
        let mut command = match self.open_file_limit {
            None => Command::new(find_binary()),
            Some(limit) => {
                let mut shell = Command::new("sh");
                shell.args(["-c", &format!("ulimit -n {limit} && exec \"$@\""), "sh"]).arg(find_binary());
                shell
            }
        };
        // The host reads these, and a test must stay on loopback.
        for (name, _) in std::env::vars_os() {
            let uppercase_name = name.to_string_lossy().to_uppercase();
            if uppercase_name.ends_with("_PROXY") || uppercase_name.starts_with("OTEL_") {
                command.env_remove(name);
            }
        }
        // Shared, so that each plugin is compiled once for the whole suite.
        command.env("WARREN_CACHE", get_workspace_root().join("target/test-cache")).env_remove("RUST_BACKTRACE");
        command.envs(self.env.clone()).stdin(Stdio::null()).kill_on_drop(true);
        command
    }

    pub async fn start(self) -> Host {
        self.try_start().await.unwrap_or_else(|log| panic!("the host did not start:\n{log}"))
    }

    /// Starts the host. Returns its log as the error if it exits before listening.
    pub async fn try_start(self) -> Result<Host, String> {
        let (process, url) = self.spawn_process().await.ok_or_else(|| self.read_log())?;
        Ok(Host { process, url, setup: self })
    }

    async fn spawn_process(&self) -> Option<(Child, String)> {
        let log_file =
            File::options().create(true).append(true).open(self.temp_directory().join("log")).expect("a log file");
        let mut command = self.build_command();
        command
            .arg("serve")
            .arg(self.get_plugin_directory())
            .arg("--data")
            .arg(self.get_data_directory())
            .args(["--listen", &self.listen_address]);
        let mut process = command.stdout(Stdio::piped()).stderr(log_file).spawn().expect("a warren process");
        let mut lines = BufReader::new(process.stdout.take()?).lines();
        let line = timeout(4 * TIMEOUT, lines.next_line()).await.expect("the host starts or exits").ok()??;
        Some((process, line.strip_prefix("Listening on ")?.replace("0.0.0.0", "127.0.0.1")))
    }
}

/// Killed when dropped. It derefs to its [`Setup`].
pub struct Host {
    process: Child,
    /// Without a trailing slash.
    pub url: String,
    setup: Setup,
}

impl std::ops::Deref for Host {
    type Target = Setup;

    fn deref(&self) -> &Setup {
        &self.setup
    }
}

impl Host {
    /// Starts a host with default settings.
    pub async fn start_with_plugins(plugins: &[&str]) -> Self {
        Setup::new(plugins).start().await
    }

    /// Creates a JSON-RPC 1.0 client for the base `path`, such as `""` or `/tenants/acme/agents/echo`.
    pub fn create_client(&self, path: &str) -> Client {
        Client::new(Binding::JsonRpc, &self.url, path)
    }

    pub fn create_agent_client(&self, name: &str) -> Client {
        self.create_client(&format!("/agents/{name}"))
    }

    /// Returns `host:port`.
    pub fn get_address(&self) -> &str {
        self.url.rsplit('/').next().unwrap_or_default()
    }

    pub fn get_pid(&self) -> u32 {
        self.process.id().expect("a running host")
    }

    pub fn send_signal(&self, signal: Signal) {
        kill_process(Pid::from_raw(self.get_pid() as i32).expect("a process id"), signal).expect("a signal");
    }

    /// Returns `field` of `/proc/PID/status` in bytes, such as `VmRSS` or its peak, `VmHWM`.
    pub fn read_memory_usage(&self, field: &str) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.get_pid())).expect("the process's status");
        let line = status.lines().find(|line| line.starts_with(field)).expect("the field");
        line.split_whitespace().nth(1).and_then(|kibibytes| kibibytes.parse::<u64>().ok()).expect("a number") << 10
    }

    pub async fn wait_for_exit(&mut self) -> ExitStatus {
        timeout(TIMEOUT, self.process.wait()).await.expect("the host exits").expect("its status")
    }

    /// Sends SIGKILL and waits for the exit.
    pub async fn kill(&mut self) {
        self.process.kill().await.expect("the host is killed");
    }

    /// Restarts on the same files, after SIGKILL if the host is running. The port, and therefore `url`, changes.
    pub async fn restart(&mut self) {
        if self.process.id().is_some() {
            self.kill().await;
        }
        let spawned = self.setup.spawn_process().await;
        (self.process, self.url) = spawned.unwrap_or_else(|| panic!("the host did not restart:\n{}", self.read_log()));
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let log = self.read_log();
        if std::thread::panicking() {
            eprintln!("End of the host's log:\n{}", &log[log.ceil_char_boundary(log.len().saturating_sub(4000))..]);
        } else {
            // A guest's panic message never starts a log line, so this matches only host panics.
            assert!(!log.lines().any(|line| line.starts_with("thread '")), "the host panicked:\n{log}");
        }
    }
}
