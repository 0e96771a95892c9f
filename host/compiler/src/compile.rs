//! Compiles in a child process, since a malicious component can exhaust the compiler's CPU or memory, or crash it.

use std::{
    fmt::Display,
    os::unix::process::ExitStatusExt as _,
    path::Path,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use rustix::process::Signal;
use tokio::{io::AsyncWriteExt as _, process::Command};
use warren_host_config::Size;

use crate::{
    error::{CompileError, IO_ERROR_EXIT_CODE},
    limits::{COMPILE_TIMEOUT, MEMORY_LIMIT_VARIABLE},
};

const MAX_STDERR_BYTES: usize = 1000;

/// Each of the compiler's threads has its own stack and working set.
const MEMORY_PER_THREAD: u64 = 128 << 20;

/// Compiles `wasm`, and atomically creates `output_path` with the result.
pub async fn compile_component(wasm: &[u8], output_path: &Path, memory_limit: Size) -> Result<(), CompileError> {
    let output_directory = output_path.parent().ok_or_else(|| {
        CompileError::Unavailable(format!("output_path {} has no parent directory", output_path.display()))
    })?;
    let create_write_error = |cause: &dyn Display| {
        CompileError::Unavailable(format!("cannot write to {}: {cause}", output_directory.display()))
    };
    let create_spawn_error = |error| CompileError::Unavailable(format!("cannot start the compiler: {error}"));
    let output = tempfile::NamedTempFile::new_in(output_directory).map_err(|error| create_write_error(&error))?;
    // This link resolves to the running executable even after an upgrade has replaced its file.
    let executable = if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() };
    let core_count = std::thread::available_parallelism().map_or(1, |count| count.get() as u64);
    let mut child = Command::new(executable.map_err(create_spawn_error)?)
        .arg("compile")
        .env_clear()
        .env(MEMORY_LIMIT_VARIABLE, memory_limit.0.to_string())
        .env("RAYON_NUM_THREADS", (memory_limit.0 / MEMORY_PER_THREAD).clamp(1, core_count).to_string())
        // The limit counts reserved memory too, and the allocator's default is to reserve 1 GiB at a time.
        .env("MIMALLOC_ARENA_RESERVE", "32MiB")
        .stdin(Stdio::piped())
        .stdout(output.reopen().map_err(|error| create_write_error(&error))?)
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .map_err(create_spawn_error)?;
    let pid = child.id();
    let mut wait_for_exit = std::pin::pin!(async {
        if let Some(mut stdin) = child.stdin.take() {
            // If the child has already exited, its exit status gives the cause.
            let _ = stdin.write_all(wasm).await;
        }
        child.wait_with_output().await
    });
    let limit_message = format!(
        "the component did not compile within {} and {memory_limit}",
        humantime::format_duration(COMPILE_TIMEOUT)
    );
    let child_output = match tokio::time::timeout(COMPILE_TIMEOUT, &mut wait_for_exit).await {
        Ok(result) => {
            result.map_err(|error| CompileError::Unavailable(format!("cannot wait for the compiler: {error}")))?
        }
        Err(_) if pid.and_then(read_cpu_time).is_some_and(|cpu_time| cpu_time < COMPILE_TIMEOUT / 2) => {
            return Err(CompileError::Unavailable("the compiler timed out because the host's CPUs are busy".into()));
        }
        Err(_) => return Err(CompileError::InvalidPlugin(limit_message)),
    };
    let status = child_output.status;
    let stderr_text = String::from_utf8_lossy(&child_output.stderr);
    let stderr_text = &stderr_text[..stderr_text.floor_char_boundary(MAX_STDERR_BYTES)];
    let stderr_text = stderr_text.trim().trim_start_matches("error: ");
    match status.code() {
        Some(0) => output.persist(output_path).map(drop).map_err(|error| create_write_error(&error)),
        Some(1 | IO_ERROR_EXIT_CODE) if stderr_text.contains("out of memory") => {
            Err(CompileError::MemoryLimit(limit_message))
        }
        Some(1) => Err(CompileError::InvalidPlugin(stderr_text.into())),
        Some(IO_ERROR_EXIT_CODE) => Err(create_write_error(&stderr_text)),
        None if status.signal() == Some(Signal::XFSZ.as_raw()) => Err(create_write_error(&status)),
        _ => Err(classify_crash(status, stderr_text, &limit_message)),
    }
}

fn classify_crash(status: ExitStatus, stderr_text: &str, limit_message: &str) -> CompileError {
    // A panic message contains host paths, which a tenant must not see.
    tracing::warn!(stderr_text, "the compiler ended with {status}");
    let message = format!("{limit_message} ({status})");
    match status.signal().and_then(Signal::from_named_raw) {
        // The OOM killer, an operator or a service manager sent it.
        Some(Signal::KILL | Signal::TERM | Signal::INT | Signal::HUP | Signal::QUIT) => {
            CompileError::Unavailable(format!("the compiler was terminated ({status})"))
        }
        Some(Signal::XCPU) => CompileError::InvalidPlugin(message),
        _ if stderr_text.contains("ThreadPoolBuildError") => {
            CompileError::Unavailable("the compiler cannot start its threads".into())
        }
        // A failed allocation aborts or panics.
        _ => CompileError::MemoryLimit(message),
    }
}

/// Returns the user and system time of all threads of process `pid`.
fn read_cpu_time(pid: u32) -> Option<Duration> {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    // They are fields 14 and 15 in proc_pid_stat(5), and the name that ends with `)` is field 2.
    let fields = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2);
    let ticks: u64 = fields.filter_map(|field| field.parse::<u64>().ok()).sum();
    Some(Duration::from_secs(ticks / rustix::param::clock_ticks_per_second()))
}
