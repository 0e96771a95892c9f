//! A child process with line-based stdin and stdout.

use std::{fmt::Display, process::Stdio};

use tokio::{
    io::{AsyncBufReadExt as _, AsyncWriteExt as _, BufReader, Lines},
    process::{Child, ChildStdout, Command},
    time::timeout,
};

use crate::wait::TIMEOUT;

/// Killed when dropped.
pub struct ChildProcess {
    pub process: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl ChildProcess {
    pub fn start(command: &mut Command) -> Self {
        let spawn_result = command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn();
        let mut process = spawn_result.unwrap_or_else(|error| panic!("{command:?}: {error}; run `make tools`"));
        Self { lines: BufReader::new(process.stdout.take().expect("a pipe")).lines(), process }
    }

    pub async fn write_line(&mut self, line: impl Display) {
        let input = self.process.stdin.as_mut().expect("a pipe");
        input.write_all(format!("{line}\n").as_bytes()).await.expect("the child process is still running");
    }

    pub async fn read_line(&mut self) -> String {
        let line = timeout(TIMEOUT, self.lines.next_line()).await.expect("a line from the child process");
        line.expect("a line of text").expect("the child process is still running")
    }

    pub async fn read_json_line(&mut self) -> serde_json::Value {
        serde_json::from_str(&self.read_line().await).expect("a line of JSON")
    }
}
