//! Under `warren test`: runs a turn in the built plugin, and answers the host's calls from the current `TestHost`.

use std::io::{BufRead, BufReader, Write};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::imports::{agents, http, log, models, settings, state, task, tools};
use super::test_host::CURRENT_HOST;
use crate::agent::Agent;
use crate::error::{HostError, Result};
use crate::outcome::Outcome;
use crate::types::content::{Artifact, Message, Reply};

const SOCKET_VARIABLE: &str = "WARREN_TEST_SOCKET";

#[derive(Deserialize)]
struct HostCall {
    /// None for a notification.
    id: Option<u64>,
    method: String,
    params: Value,
}

pub fn is_enabled() -> bool {
    std::env::var_os(SOCKET_VARIABLE).is_some()
}

/// Runs the handler for `message`, or with none the cancel handler, which has no outcome.
pub fn run_turn(agent: &Agent, message: Option<Message>) -> Option<Outcome> {
    exchange_calls(agent, message).unwrap_or_else(|error| panic!("warren test: {error}"))
}

#[cfg(unix)]
fn connect() -> Result<impl std::io::Read + Write> {
    Ok(std::os::unix::net::UnixStream::connect(std::env::var_os(SOCKET_VARIABLE).unwrap_or_default())?)
}

#[cfg(not(unix))]
fn connect() -> Result<std::io::Empty> {
    Err("the host runs only on Unix".into())
}

fn exchange_calls(agent: &Agent, message: Option<Message>) -> Result<Option<Outcome>> {
    let mut stream = BufReader::new(connect()?);
    let request = json!({
        "message": message,
        "manifest": agent.manifest(),
        "skill": task::skill(),
        "caller": task::caller(),
        "scopes": task::scopes(),
        "request_metadata": task::request_metadata(),
        "accepted_output_modes": task::accepted_output_modes(),
        "active_extensions": task::active_extensions(),
        "restarts": task::restarts(),
        "saved": task::saved(),
        "settings": settings::all(),
        "models": models::granted(),
        "peers": agents::granted()?,
        "has_peer_mock": CURRENT_HOST.with_borrow(|host| host.peer.is_some()),
    });
    stream.get_mut().write_all(format!("{request}\n").as_bytes())?;
    let mut responses = Vec::new();
    while let Some(line) = (&mut stream).lines().next() {
        let HostCall { id, method, params } = serde_json::from_str(&line?)?;
        if method == "finish" {
            let [result]: [Result<_, String>; 1] = serde_json::from_value(params)?;
            return Ok(result?);
        }
        let result = dispatch_call(&method, params, &mut responses)?;
        if id.is_some() {
            stream.get_mut().write_all(format!("{}\n", json!({ "id": id, "result": result })).as_bytes())?;
        }
    }
    Err("the host closed the connection during the turn".into())
}

fn dispatch_call(method: &str, params: Value, responses: &mut Vec<http::Response>) -> Result<Value> {
    fn invoke_import<P: DeserializeOwned, T: Serialize>(
        params: Value,
        function: impl FnOnce(P) -> Result<T, HostError>,
    ) -> Result<Value> {
        Ok(serde_json::to_value(function(serde_json::from_value(params)?))?)
    }
    type Bytes = Option<Vec<u8>>;

    match method {
        "log.write" => invoke_import(params, |(level, text): (_, String)| {
            log::write(level, &text);
            Ok(())
        }),
        "task.working" => invoke_import(params, |[progress]: [Option<Reply>; 1]| task::working(progress.as_ref())),
        "task.emit" => invoke_import(params, |(artifact, append, last): (Artifact, _, _)| {
            task::emit(&artifact, append, last, None)
        }),
        "task.checkpoint" => invoke_import(params, |[saved]: [Vec<u8>; 1]| task::checkpoint(&saved)),
        "task.history" => invoke_import(params, |(limit,)| task::history(limit)),
        "task.artifacts" => invoke_import(params, |_: Value| task::artifacts()),
        "task.receive" => invoke_import(params, |(wait_ms,)| task::receive(wait_ms)),
        "state.get" => invoke_import(params, |(scope, key): (_, String)| state::get(scope, &key)),
        "state.set" => {
            invoke_import(params, |(scope, key, value): (_, String, Bytes)| state::set(scope, &key, value.as_deref()))
        }
        "state.swap" => invoke_import(params, |(scope, key, expected, value): (_, String, Bytes, Bytes)| {
            state::compare_and_swap(scope, &key, expected.as_deref(), value.as_deref())
        }),
        "state.keys" => invoke_import(params, |(scope, prefix, after): (_, String, Option<String>)| {
            state::keys(scope, &prefix, after.as_deref())
        }),
        "http.send" => invoke_import(params, |(request,)| {
            let response = http::send(&request)?;
            let head =
                json!({ "status": response.status(), "headers": response.headers(), "body_id": responses.len() });
            responses.push(response);
            Ok(head)
        }),
        "http.read" => invoke_import(params, |[body_id]: [usize; 1]| responses[body_id].read()),
        "models.start" => invoke_import(params, |(model, request): (String, _)| {
            let chat = models::start(&model, &request)?;
            let chunks = std::iter::from_fn(|| chat.next().transpose()).collect::<Result<Vec<_>, _>>()?;
            Ok(json!({ "chunks": chunks, "completion": chat.finish()? }))
        }),
        "tools.granted" => invoke_import(params, |_: Value| tools::granted()),
        "tools.call" => invoke_import(params, |[server, name, json]: [String; 3]| tools::call(&server, &name, &json)),
        "agents.send" => {
            invoke_import(params, |(address, request): (String, _)| agents::send(&address, &request)?.wait())
        }
        "agents.cancel" => invoke_import(params, |(address, task_id): (String, Option<String>)| {
            task_id.map_or(Ok(()), |task_id| agents::cancel_task(&address, &task_id))
        }),
        _ => Err(format!("this SDK does not know the call {method}; use the one in .warren/sdk").into()),
    }
}
