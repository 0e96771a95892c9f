//! The framing of calls and replies on a test's socket.

use std::collections::HashMap;

use anyhow::{Context as _, ensure};
use parking_lot::Mutex;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt as _, AsyncReadExt as _, AsyncWriteExt as _, BufReader},
    net::unix::{OwnedReadHalf, OwnedWriteHalf},
    sync::{mpsc, oneshot},
};
use warren_host_a2a::{ArtifactChunk, TaskEvent};

use super::{
    client::{Call, MockClient, Reply},
    task::{MockTaskSink, PendingOutput, to_reply},
};
use crate::{
    bindings::{log, types},
    log_level::LogLevel,
};

/// The default `limits.output` (64 MiB) at four characters of JSON for each byte.
const MAX_LINE_BYTES: u64 = 256 << 20;

pub(super) type Reader = BufReader<OwnedReadHalf>;

/// By call id.
type ReplySenders = Mutex<HashMap<usize, oneshot::Sender<Reply>>>;

/// Returns none at the end of the stream.
pub(super) async fn read_message<T: DeserializeOwned>(reader: &mut Reader) -> anyhow::Result<Option<T>> {
    let mut line = Vec::new();
    if reader.take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await? == 0 {
        return Ok(None);
    }
    ensure!(line.ends_with(b"\n"), "a message from the test is truncated or exceeds {MAX_LINE_BYTES} bytes");
    let message = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(&line));
    message.map(Some).context("a message from the test is not valid")
}

pub(super) async fn write_call(
    writer: &mut OwnedWriteHalf,
    id: Option<usize>,
    method: &str,
    params: Value,
) -> std::io::Result<()> {
    writer.write_all(format!("{}\n", json!({ "id": id, "method": method, "params": params })).as_bytes()).await
}

/// Exchanges calls and replies until the test closes the connection.
pub(super) async fn exchange_calls(
    reader: &mut Reader,
    writer: &mut OwnedWriteHalf,
    client: &MockClient,
    calls: mpsc::Receiver<Call>,
    sink: &MockTaskSink,
) -> anyhow::Result<()> {
    let reply_senders = ReplySenders::default();
    tokio::select! {
        result = read_replies(reader, &reply_senders) => result,
        result = write_calls(writer, client, calls, sink, &reply_senders) => result,
    }
}

async fn read_replies(reader: &mut Reader, reply_senders: &ReplySenders) -> anyhow::Result<()> {
    #[derive(Deserialize)]
    struct Response {
        id: usize,
        result: Reply,
    }

    while let Some(Response { id, result }) = read_message(reader).await? {
        let sender = reply_senders.lock().remove(&id).with_context(|| format!("no call has the id {id}"))?;
        // The guest may have abandoned the call.
        let _ = sender.send(result);
    }
    Ok(())
}

/// Logs and task output precede each call, so that a mock sees all that the guest wrote before it.
async fn write_calls(
    writer: &mut OwnedWriteHalf,
    client: &MockClient,
    mut calls: mpsc::Receiver<Call>,
    sink: &MockTaskSink,
    reply_senders: &ReplySenders,
) -> anyhow::Result<()> {
    let mut log_count = 0;
    for id in 0.. {
        let call = tokio::select! {
            call = calls.recv() => call,
            () = sink.wait_for_change() => None,
        };
        for (level, text) in client.get_logs(log_count) {
            log_count += 1;
            write_call(writer, None, "log.write", json!((log::Level::from(level), text))).await?;
        }
        write_task_output(writer, sink).await?;
        if let Some(Call { method, params, reply_sender }) = call {
            let id = reply_sender.is_some().then_some(id);
            reply_senders.lock().extend(id.zip(reply_sender));
            write_call(writer, id, method, params).await?;
        }
    }
    Ok(())
}

async fn write_task_output(writer: &mut OwnedWriteHalf, sink: &MockTaskSink) -> std::io::Result<()> {
    let PendingOutput { events, checkpoint, flush_sender } = sink.take_pending();
    for event in events {
        let (method, params) = match event {
            TaskEvent::StatusUpdate { status, .. } => ("task.working", json!([status.message.map(to_reply)])),
            TaskEvent::ArtifactUpdate { chunk: ArtifactChunk { artifact, append, last_chunk }, .. } => {
                ("task.emit", json!((types::Artifact::from(artifact), append, last_chunk)))
            }
            TaskEvent::Task(_) | TaskEvent::Message(_) => continue,
        };
        write_call(writer, None, method, params).await?;
    }
    if let Some(checkpoint) = checkpoint {
        write_call(writer, None, "task.checkpoint", json!([checkpoint])).await?;
    }
    if let Some(sender) = flush_sender {
        // The guest may have been stopped.
        let _ = sender.send(());
    }
    Ok(())
}

impl From<LogLevel> for log::Level {
    fn from(level: LogLevel) -> Self {
        match level {
            LogLevel::Debug => Self::Debug,
            LogLevel::Info => Self::Info,
            LogLevel::Warn => Self::Warn,
            LogLevel::Error => Self::Error,
        }
    }
}
