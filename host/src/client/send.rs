//! `warren send`: a client for any A2A agent.

use std::{io::IsTerminal as _, path::PathBuf};

use anyhow::{Context as _, anyhow, bail};
use http::{HeaderMap, HeaderName, HeaderValue};
use tokio::signal::unix::{Signal, SignalKind, signal};
use warren_host_a2a::{AccumulatedTask, Id, Message, Part, Role, SendMessageRequest, State};
use warren_host_config::{ConfigDuration, Endpoint};
use warren_host_outbound::{A2aClient, Code, EgressClient, RemoteAgent};

use super::{
    message::{MessageOptions, trim_bom_and_newline},
    printer::{self, TaskPrinter},
};
use crate::address::add_default_scheme;

#[derive(clap::Args)]
#[command(after_help = "\
The response goes to standard output; progress and questions go to standard error. Each line of standard input answers \
one question. Ctrl-C cancels the task. The exit status is 1 unless the task completes.

Examples:
  warren send localhost:8000 Hello
  warren send localhost:8000/agents/echo --file photo.png --save out")]
pub struct SendOptions {
    /// The agent's base URL, or that of its card
    url: String,
    #[command(flatten)]
    message: MessageOptions,
    /// Continue this task
    #[arg(long, value_name = "ID")]
    task: Option<String>,
    /// Continue this conversation
    #[arg(long, value_name = "ID")]
    context: Option<String>,
    /// An API key or token, sent as a bearer token
    #[arg(long, env = "WARREN_KEY", hide_env_values = true)]
    key: Option<String>,
    /// Send the key in this header instead
    #[arg(long, value_name = "NAME", requires = "key")]
    key_header: Option<String>,
    /// Activate an extension
    #[arg(long, value_name = "URI")]
    extension: Vec<String>,
    /// Save the files in the response to this directory
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    /// Print the task's id as soon as it exists, and leave it running
    #[arg(long)]
    no_wait: bool,
    /// The idle timeout: the longest wait for the agent's next event
    #[arg(long, value_name = "TIME", default_value = "15m", value_parser = parse_duration)]
    timeout: ConfigDuration,
    /// Print the task as a line of A2A 1.0 JSON at the end of each turn
    #[arg(long)]
    json: bool,
}

struct Conversation {
    agent: RemoteAgent,
    headers: HeaderMap,
    timeout: ConfigDuration,
    printer: TaskPrinter,
    /// Set by the first event of the response.
    task_id: Option<Id>,
}

pub async fn send_message(options: SendOptions) -> anyhow::Result<()> {
    let key = options.key.as_deref().map(str::trim).filter(|key| !key.is_empty()).map(|key| key.to_owned().into());
    let endpoint = Endpoint::new(&add_default_scheme(&options.url), key, options.key_header.as_deref())
        .map_err(|error| anyhow!(error))?;
    let mut request = options.message.into_request()?;
    request.message.task_id = options.task.map(Into::into);
    request.message.context_id = options.context.map(Into::into);
    request.configuration.return_immediately = options.no_wait;
    let mut headers = HeaderMap::new();
    if !options.extension.is_empty() {
        let uris = HeaderValue::try_from(options.extension.join(",")).context("--extension takes a URI")?;
        headers
            .extend(["a2a-extensions", "x-a2a-extensions"].map(|name| (HeaderName::from_static(name), uris.clone())));
    }
    let printer = TaskPrinter::new(options.json, options.save)?;
    let agent = A2aClient::new(EgressClient::new()?).connect(&endpoint).await.map_err(convert_error)?;
    let mut conversation = Conversation { agent, headers, timeout: options.timeout, printer, task_id: None };
    let mut interrupt = signal(SignalKind::interrupt())?;
    tokio::select! {
        result = conversation.run_turns(request) => return result,
        _ = interrupt.recv() => {}
    }
    conversation.cancel_task(&mut interrupt).await
}

fn parse_duration(text: &str) -> Result<ConfigDuration, String> {
    text.to_owned().try_into()
}

fn convert_error(error: warren_host_outbound::Error) -> anyhow::Error {
    let is_unauthenticated = ["HTTP 401", "gRPC UNAUTHENTICATED"].iter().any(|status| error.message.contains(status));
    let hint = if error.code == Code::Denied && is_unauthenticated { "; pass a key with --key" } else { "" };
    anyhow!("{}{hint}", printer::sanitize_text(&error.message))
}

impl Conversation {
    async fn run_turns(&mut self, mut request: SendMessageRequest) -> anyhow::Result<()> {
        loop {
            let AccumulatedTask { task_id, context_id, status, .. } = self.run_turn(&request).await?;
            let printable_id = printer::sanitize_text(task_id.as_deref().unwrap_or_default()).into_owned();
            match status.state {
                State::Completed | State::Submitted | State::Working => return Ok(()),
                State::InputRequired | State::AuthRequired if request.configuration.return_immediately => return Ok(()),
                State::InputRequired | State::AuthRequired => {}
                state => bail!(
                    "task {printable_id} ended as {}{}",
                    state.as_label(),
                    printer::format_failure_reason(&status)
                ),
            }
            let Some(input) = read_user_input().await? else {
                bail!(
                    "the task is waiting ({}); to answer it, send again with --task {printable_id}",
                    status.state.as_label()
                );
            };
            let context_id = Some(context_id).filter(|id| !id.is_empty());
            request.message = Message { task_id, context_id, ..Message::new(Role::User, vec![Part::text(input)]) };
        }
    }

    async fn run_turn(&mut self, request: &SendMessageRequest) -> anyhow::Result<AccumulatedTask> {
        self.task_id.clone_from(&request.message.task_id);
        let mut turn =
            self.agent.send_message(request, self.headers.clone(), self.timeout.0).await.map_err(convert_error)?;
        while let Some(event) =
            turn.next_event().await.inspect_err(|_| self.printer.break_line()).map_err(convert_error)?
        {
            self.task_id = turn.task_id().cloned();
            self.printer.print_event(&event)?;
        }
        let result = turn.finish().await.map_err(convert_error)?;
        let task = result.clone().into_remote_task();
        self.printer.end_turn(&result.status, task.as_ref(), request.configuration.return_immediately)?;
        Ok(result)
    }

    async fn cancel_task(mut self, interrupt: &mut Signal) -> anyhow::Result<()> {
        self.printer.break_line();
        let task_id = self.task_id.context("interrupted before the agent returned a task ID")?;
        tokio::select! {
            result = self.agent.cancel_task(&task_id) => {
                result.map_err(convert_error).context("interrupted, but the task could not be canceled")?
            }
            _ = interrupt.recv() => bail!("interrupted again, so the task may still be running"),
        };
        bail!("interrupted, so task {} was canceled", printer::sanitize_text(&task_id))
    }
}

/// Reads the next line of standard input. Returns `None` at EOF.
async fn read_user_input() -> anyhow::Result<Option<String>> {
    if std::io::stdin().is_terminal() {
        eprint!("> ");
    }
    let input = tokio::task::spawn_blocking(|| std::io::stdin().lines().next()).await?;
    Ok(input.transpose().context("cannot read standard input")?.map(|input| trim_bom_and_newline(&input).to_owned()))
}
