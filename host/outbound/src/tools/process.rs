//! A tool server that runs as a child process.

use std::{
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{
    io::AsyncReadExt as _,
    process::{Child, ChildStderr, ChildStdin, ChildStdout, Command},
    sync::oneshot,
};
use warren_host_config::{EnvValue, StdioCommand};

use crate::{
    error::{Code, Result},
    redact::Redactor,
};

/// How long to wait for the process to exit after stdin closes, and again after SIGTERM.
const SHUTDOWN_GRACE_PERIOD: Duration = Duration::from_secs(1);
/// The length of the stderr tail that is logged if the process exits with a failure.
const STDERR_TAIL_BYTES: usize = 4096;

/// Dropping it stops the server's whole process group.
pub(super) struct ServerProcess {
    _stop_sender: oneshot::Sender<()>,
}

/// Kills a process group when dropped, including when the runtime shuts down.
struct ProcessGroup(Pid);

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        let _ = kill_process_group(self.0, Signal::KILL);
    }
}

impl ServerProcess {
    pub fn spawn(
        server_name: &str,
        program: &StdioCommand,
        config_directory: &Path,
        redactor: Redactor,
    ) -> Result<(Self, (ChildStdout, ChildStdin))> {
        let working_directory = config_directory.join(&program.working_directory);
        let path = if program.name.contains('/') {
            working_directory.join(&program.name)
        } else {
            PathBuf::from(&program.name)
        };
        let environment = program.env.iter().map(|(name, value)| match value {
            EnvValue::Text(text) => (name, text.as_str()),
            EnvValue::Secret(secret) => (name, secret.expose()),
        });
        let mut command = Command::new(path);
        command.args(&program.arguments).current_dir(working_directory.join(".")).process_group(0);
        // Without `PATH` a script cannot find its interpreter.
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).envs(environment);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let build_spawn_error = |cause: &dyn std::fmt::Display| {
            Code::Unavailable.with_message(format_args!("cannot run {}: {cause}", program.name))
        };
        let mut child = command.spawn().map_err(|error| build_spawn_error(&error))?;
        let group = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)).map(ProcessGroup);
        let (Some(group), Some(stdin), Some(stdout), Some(stderr)) =
            (group, child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(build_spawn_error(&"the child process has no pid or stdio pipes"));
        };
        let (stop_sender, stop_receiver) = oneshot::channel();
        tokio::spawn(supervise_process(
            server_name.to_owned(),
            child,
            group,
            stop_receiver,
            read_stderr_tail(stderr, redactor),
        ));
        Ok((Self { _stop_sender: stop_sender }, (stdout, stdin)))
    }
}

async fn supervise_process(
    server_name: String,
    mut child: Child,
    group: ProcessGroup,
    stop_receiver: oneshot::Receiver<()>,
    stderr_tail: impl Future<Output = String> + Send + 'static,
) {
    let mut stderr_tail = tokio::spawn(stderr_tail);
    let status = tokio::select! {
        status = child.wait() => Some(status),
        _ = stop_receiver => tokio::time::timeout(SHUTDOWN_GRACE_PERIOD, child.wait()).await.ok(),
    };
    if status.is_none() {
        let _ = kill_process_group(group.0, Signal::TERM);
        let _ = tokio::time::timeout(SHUTDOWN_GRACE_PERIOD, child.wait()).await;
    }
    drop(group);
    if let Some(Ok(status)) = status.filter(|status| !status.as_ref().is_ok_and(|status| status.success())) {
        let output = tokio::time::timeout(SHUTDOWN_GRACE_PERIOD, &mut stderr_tail)
            .await
            .ok()
            .and_then(Result::ok)
            .unwrap_or_default();
        tracing::warn!(server = server_name, %status, ?output, "a tool server stopped");
    }
    stderr_tail.abort();
}

/// Returns the redacted tail of `stderr`. Drains it to EOF, so that the server never blocks on a full pipe.
async fn read_stderr_tail(mut stderr: ChildStderr, redactor: Redactor) -> String {
    let mut redactor = redactor.create_stream_redactor();
    let mut stderr_tail = Vec::new();
    let mut buffer = vec![0; STDERR_TAIL_BYTES];
    while let Ok(length @ 1..) = stderr.read(&mut buffer).await {
        stderr_tail.extend(redactor.push(&buffer[..length]));
        stderr_tail.drain(..stderr_tail.len().saturating_sub(STDERR_TAIL_BYTES));
    }
    stderr_tail.extend(redactor.finish());
    String::from_utf8_lossy(stderr_tail.trim_ascii()).into_owned()
}
