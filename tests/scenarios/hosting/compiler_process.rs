//! Finds and pauses the compiler processes of a test's own host.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};
use warren_tests::{Host, wait_until};

/// Returns the number after `key` in `/proc/PID/FILE`, or `None` if there is none or the process has exited.
pub fn read_process_value(pid: Pid, file: &str, key: &str) -> Option<u64> {
    let text = fs::read_to_string(format!("/proc/{}/{file}", pid.as_raw_nonzero())).ok()?;
    text.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().next()?.parse().ok())
}

/// Finds a child of `host` that has set its resource limits and has read at least `min_input_bytes`.
pub fn find_compiler(host: &Host, min_input_bytes: usize) -> Option<Pid> {
    let entries = fs::read_dir("/proc").unwrap().flatten();
    entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)).find(|&pid| {
        read_process_value(pid, "status", "PPid:") == Some(host.get_pid().into())
            && ["Max data size", "Max cpu time"].iter().all(|key| read_process_value(pid, "limits", key).is_some())
            && read_process_value(pid, "io", "rchar:") >= Some(min_input_bytes as u64)
    })
}

/// A compiler that makes no progress until this is dropped.
pub struct PausedCompiler {
    pub pid: Pid,
}

impl PausedCompiler {
    /// Pauses the next compiler whose plugin has at least `min_plugin_bytes`.
    pub async fn wait_and_pause(host: &Host, min_plugin_bytes: usize) -> Self {
        let pause_compiler = async || {
            let pid = find_compiler(host, min_plugin_bytes)?;
            kill_process(pid, Signal::STOP).ok()?;
            // A process that has already exited has no resident memory.
            read_process_value(pid, "status", "VmRSS:").map(|_| Self { pid })
        };
        wait_until("a compiler runs", pause_compiler).await
    }

    pub fn kill(self) {
        kill_process(self.pid, Signal::KILL).unwrap();
        std::mem::forget(self);
    }
}

impl Drop for PausedCompiler {
    fn drop(&mut self) {
        let _ = kill_process(self.pid, Signal::CONT);
    }
}
