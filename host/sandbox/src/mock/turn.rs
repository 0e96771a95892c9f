//! Runs the turn that a test requests.

use std::sync::Arc;

use anyhow::{Context as _, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::json;
use tokio::{io::BufReader, net::UnixStream, time::Instant};
use warren_host_a2a::{Id, JsonObject, State};
use warren_host_config::{AgentConfig, Config, DEFAULT_TENANT, Manifest};

use super::{
    client::MockClient,
    connection::{exchange_calls, read_message, write_call},
    delegator::MockDelegator,
    task::{CONTEXT_ID, MockTaskSink, TASK_ID, to_message, to_reply},
};
use crate::{
    admission::{Admission, Priority, ResourceRequest},
    agent_config::ResolvedAgentConfig,
    bindings::{Outcome, agents::Peer, types},
    executor::Executor,
    log_level::LogLevel,
    program::Program,
    turn::{RequestParams, Turn, TurnInput, TurnKind, TurnOutcome},
    usage::UsageMeter,
};

/// Starts the error that the Python and JavaScript SDKs log for an exception that escapes a handler. The outcome alone
/// does not distinguish that from a handler that returns `failed`.
const UNCAUGHT_PREFIX: &str = "Uncaught ";

/// The log lines that accompany the description of a trap, such as a panic's message and the backtrace.
const TRAP_LOG_LINE_COUNT: usize = 20;

pub struct PluginUnderTest {
    executor: Arc<Executor>,
    admission: Arc<Admission>,
    config: Arc<Config>,
    plugin: LoadedPlugin,
}

pub struct LoadedPlugin {
    pub agent_name: Id,
    pub program: Arc<Program>,
    pub manifest: Manifest,
    pub initial_memory: u64,
}

#[derive(Deserialize)]
struct TurnRequest {
    /// None runs the cancel handler.
    message: Option<types::Message>,
    /// The manifest of the agent that the test passed to `TestHost`; none accepts any plugin.
    manifest: Option<String>,
    skill: Option<Id>,
    caller: Option<Id>,
    scopes: Vec<String>,
    request_metadata: Option<String>,
    accepted_output_modes: Vec<String>,
    active_extensions: Vec<String>,
    restarts: u32,
    saved: Option<Vec<u8>>,
    settings: String,
    models: Vec<String>,
    peers: Vec<Peer>,
    has_peer_mock: bool,
}

impl PluginUnderTest {
    pub fn new(executor: Arc<Executor>, admission: Arc<Admission>, config: Arc<Config>, plugin: LoadedPlugin) -> Self {
        Self { executor, admission, config, plugin }
    }

    /// Runs one turn for the test at the other end of `stream`, which also gets any error.
    pub async fn serve_connection(&self, stream: UnixStream) {
        let (reader, mut writer) = stream.into_split();
        let mut reader = BufReader::new(reader);
        let exchange = async {
            let request = read_message(&mut reader).await?.context("the test sent no request")?;
            let (client, calls) = MockClient::new();
            let client = Arc::new(client);
            let sink = Arc::new(MockTaskSink::new(client.clone()));
            let run = async {
                let result = self.run_turn(request, &client, &sink).await.map_err(|error| format!("{error:#}"));
                client.send_result(client.take_test_error().map_or(result, Err)).await;
                std::future::pending().await
            };
            tokio::select! {
                result = exchange_calls(&mut reader, &mut writer, &client, calls, &sink) => result,
                never = run => never,
            }
        };
        if let Err(error) = exchange.await {
            // If this fails too, the test has disconnected.
            let _ = write_call(&mut writer, None, "finish", json!([{ "Err": format!("{error:#}") }])).await;
        }
    }

    async fn run_turn(
        &self,
        request: TurnRequest,
        client: &Arc<MockClient>,
        sink: &Arc<MockTaskSink>,
    ) -> anyhow::Result<Option<Outcome>> {
        if let Some(manifest) = &request.manifest {
            self.check_manifest(manifest)?;
        }
        let agent_config = Arc::new(self.resolve_agent_config(&request, client)?);
        let message = request.message.map(to_message).transpose();
        let message = message.map_err(|cause| anyhow!("the message is not valid: {cause}"))?;
        let metadata = request.request_metadata.map(JsonObject::parse).transpose();
        let limits = agent_config.limits;
        let delegator =
            MockDelegator::new(client.clone(), request.peers, request.has_peer_mock, limits.delegations as _);
        let delegator = Some(Box::new(delegator) as _);
        let get_default_skill = || self.plugin.manifest.card.skills.first().map(|skill| skill.id.clone());
        let timeout = if message.is_some() { limits.turn } else { Turn::CANCEL_TIMEOUT };
        let turn = Turn {
            kind: match message {
                Some(_) => TurnKind::Execute { sink: sink.clone(), delegator },
                None => TurnKind::Cancel { delegator },
            },
            agent_config,
            task_id: TASK_ID.into(),
            caller: request.caller.unwrap_or_default(),
            context_id: CONTEXT_ID.into(),
            skill: request.skill.filter(|skill| !skill.is_empty()).or_else(get_default_skill).unwrap_or_default(),
            params: RequestParams {
                metadata: metadata.context("the request metadata is not valid")?,
                accepted_output_modes: request.accepted_output_modes,
                extensions: request.active_extensions,
                scopes: request.scopes,
            },
            restart_count: request.restarts,
            checkpoint: request.saved,
            deadline: Instant::now() + timeout.0,
            timeout,
        };

        let resources = ResourceRequest {
            slot_count: self.plugin.program.slot_count,
            memory_bytes: self.plugin.initial_memory + crate::native_stack::INITIAL_STACK_BYTES,
            input_bytes: 0,
        };
        let ticket = self.admission.request_permit(&turn.agent_config, resources, Priority::Accepted)?;
        let permit =
            ticket.wait_for_permit(turn.deadline).await.context("no sandbox became free within limits.turn")?;
        let program = self.plugin.program.clone();
        let result = match &message {
            Some(message) => {
                self.executor.execute_turn(program, turn, permit, TurnInput::from(message)).await.map(Some)
            }
            None => self.executor.run_cancel_handler(program, turn, permit).await.map(|()| None),
        };

        let logs = client.get_logs(0);
        let Ok(outcome) = result else {
            // The runtime has logged the fault as the last line.
            let lines = logs[logs.len().saturating_sub(TRAP_LOG_LINE_COUNT)..].iter().map(|(_, text)| text.as_str());
            bail!("the sandbox stopped the turn:\n{}", Vec::from_iter(lines).join("\n"));
        };
        let uncaught =
            logs.iter().rfind(|(level, text)| *level == LogLevel::Error && text.starts_with(UNCAUGHT_PREFIX));
        match (outcome, uncaught) {
            (None | Some(TurnOutcome::Status(State::Failed, _)), Some((_, traceback))) => bail!("{traceback}"),
            (outcome, _) => Ok(outcome.map(to_outcome)),
        }
    }

    fn check_manifest(&self, manifest: &str) -> anyhow::Result<()> {
        let manifest: Manifest = serde_json::from_str(manifest).context("the test's agent has an invalid manifest")?;
        ensure!(
            manifest == self.plugin.manifest,
            "the test's agent {:?} is not the agent in {}.wasm: their cards differ. `warren test` runs only the built \
             plugin; run this test natively",
            manifest.card.name,
            self.plugin.agent_name
        );
        Ok(())
    }

    /// Grants no host, model or tool server, so that a call that bypassed the mocks would be denied.
    fn resolve_agent_config(
        &self,
        request: &TurnRequest,
        client: &Arc<MockClient>,
    ) -> anyhow::Result<ResolvedAgentConfig> {
        let mut agent_config = ResolvedAgentConfig::new(
            &UsageMeter::default(),
            &self.config,
            &DEFAULT_TENANT.into(),
            &self.plugin.agent_name,
        );
        let agents = request.peers.iter().map(|peer| peer.address.parse()).collect::<Result<_, String>>();
        agent_config.grants = Arc::new(AgentConfig {
            settings: serde_json::from_str(&request.settings).context("the settings must be a JSON object")?,
            models: request.models.clone(),
            agents: agents.map_err(|cause| anyhow!("the address of a granted agent is not valid: {cause}"))?,
            env: agent_config.grants.env.clone(),
            folders: agent_config.grants.folders.clone(),
            ..AgentConfig::default()
        });
        agent_config.mocks = Some(client.clone());
        Ok(agent_config)
    }
}

fn to_outcome(outcome: TurnOutcome) -> Outcome {
    match outcome {
        TurnOutcome::Reply(message) => Outcome::Reply(to_reply(message)),
        TurnOutcome::Status(State::Completed, message) => Outcome::Completed(message.map(to_reply)),
        TurnOutcome::Status(State::InputRequired, message) => Outcome::InputRequired(message.map(to_reply)),
        TurnOutcome::Status(State::AuthRequired, message) => Outcome::AuthRequired(message.map(to_reply)),
        TurnOutcome::Status(State::Rejected, message) => Outcome::Rejected(message.map(to_reply)),
        TurnOutcome::Status(_, message) => Outcome::Failed(message.map(to_reply)),
    }
}
