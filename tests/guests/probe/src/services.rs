//! The ops on files, state, HTTP, models, tools and agents.

use warren_sdk::models::{ChatMessage, ChatRequest};
use warren_sdk::state::Scope;
use warren_sdk::{HostError, Part, Result, Value, agents, http, json, models, tools};

use crate::{op::Op, render};

pub fn run_service_op(op: &Op) -> Result<Value> {
    let scope = if op.get_text("scope") == "context" { Scope::Context } else { Scope::Agent };
    let key = op.get_text("key");
    let path = op.get_text("path");
    let get_bytes = |name| op.get_optional_text(name).map(str::as_bytes);
    Ok(match op.get_text("op") {
        "read-file" => std::fs::read_to_string(path)?.into(),
        "write-file" => std::fs::write(path, "written by a guest")?.into(),
        "list-files" => {
            let entries = std::fs::read_dir(path)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
            let mut names = entries.collect::<std::io::Result<Vec<_>>>()?;
            names.sort();
            names.into()
        }

        "state-get" => scope.get(key)?.map(render::decode_text).into(),
        "state-set" => get_bytes("value").map_or_else(|| scope.delete(key), |value| scope.set(key, value))?.into(),
        "state-swap" => scope.compare_and_swap(key, get_bytes("expected"), get_bytes("value"))?.into(),
        "state-keys" => scope.keys(op.get_text("prefix"))?.into(),
        #[cfg(target_family = "wasm")]
        "state-page" => warren_sdk::bindings::warren::agent::state::keys(
            scope,
            op.get_text("prefix"),
            op.get_optional_text("after"),
        )?
        .into(),
        "state-increment" => scope.update(key, |count: Option<u64>| count.unwrap_or(0) + 1)?.into(),

        "http" if op.get_text("then") == "drop" => build_http_request(op).send().map(drop)?.into(),
        "http" => {
            let response = build_http_request(op).send()?;
            render_http_response((response.status(), response.headers(), response.bytes()?))
        }
        #[cfg(target_family = "wasm")]
        "wasi-http" => render_http_response(crate::wasi_http::send_request(&build_http_request(op))?),

        "models" => models::granted().into(),
        "chat" => run_chat(op)?,
        "tools" => tools::granted()?.iter().map(render_tool).collect(),
        "tool" => {
            let output =
                tools::call(op.get_text("server"), op.get_text("name"), op.0.get("arguments").unwrap_or(&json!({})))?;
            json!({"parts": render::render_parts(&output.parts), "isError": output.is_error})
        }

        "agents" => agents::granted()?.iter().map(render_peer).collect(),
        "send" if op.get_text("then") == "drop" => start_call(op)?.wait().map(drop)?.into(),
        "send" => send_message(op)?,
        "send-all" => wait_for_calls(op)?,
        "cancel-task" => agents::cancel_task(op.get_text("address"), op.get_text("taskId"))?.into(),
        name => return Err(format!("unknown op `{name}`").into()),
    })
}

fn build_http_request(op: &Op) -> http::Request {
    let headers = op.0["headers"].as_object().into_iter().flatten();
    http::Request {
        headers: headers.map(|(name, value)| (name.clone(), value.as_str().unwrap_or_default().into())).collect(),
        timeout_ms: op.get_number("timeoutMs"),
        ..http::Request::new(op.get_optional_text("method").unwrap_or("GET"), op.get_text("url"))
            .body(op.get_text("body"))
    }
}

fn render_http_response((status, headers, body): (u16, Vec<(String, String)>, Vec<u8>)) -> Value {
    json!({"status": status, "headers": Value::from_iter(headers), "body": render::decode_text(body)})
}

fn run_chat(op: &Op) -> Result<Value, HostError> {
    let messages = op
        .get_optional_text("system")
        .map(ChatMessage::system)
        .into_iter()
        .chain([ChatMessage::user(op.get_text("text"))]);
    let tools = op.get_array("tools").iter().cloned().map(Op).map(|tool| models::Tool {
        name: tool.get_text("name").into(),
        description: tool.get_text("description").into(),
        input_schema: tool.0["inputSchema"].to_string(),
    });
    let request = ChatRequest {
        messages: messages.collect(),
        tools: tools.collect(),
        output_schema: op.get_json("outputSchema"),
        options: op.get_json("options"),
    };
    let chat = models::start(op.get_optional_text("model").unwrap_or("default"), &request)?;
    let pieces = std::iter::from_fn(|| chat.next().transpose()).collect::<Result<Vec<_>, _>>()?;
    let completion = chat.finish()?;
    let calls = completion.answer.tool_calls.iter();
    Ok(json!({
        "pieces": pieces,
        "text": completion.answer.text,
        "toolCalls": Value::from_iter(calls.map(|call| json!({"id": call.id, "name": call.name, "arguments": call.arguments}))),
        "finishReason": completion.finish_reason,
        "inputTokens": completion.input_tokens,
        "outputTokens": completion.output_tokens,
    }))
}

fn render_tool(tool: &tools::Tool) -> Value {
    let schema = render::parse_json(&tool.input_schema);
    json!({"server": tool.server, "name": tool.name, "description": tool.description, "inputSchema": schema})
}

fn render_peer(peer: &agents::Peer) -> Value {
    json!({
        "address": peer.address,
        "name": peer.name,
        "description": peer.description,
        "skills": Value::from_iter(peer.skills.iter().map(|skill| skill.id.as_str())),
        "card": render::parse_json(&peer.card),
    })
}

fn start_call(op: &Op) -> Result<agents::Call, HostError> {
    let parts = op
        .get_optional_text("text")
        .map(Part::text)
        .into_iter()
        .chain(op.get_array("data").iter().cloned().map(Part::from));
    let request = agents::Request {
        message: parts.collect::<Vec<_>>().into(),
        skill: op.get_owned_text("skill"),
        task_id: op.get_owned_text("taskId"),
        context_id: op.get_owned_text("contextId"),
    };
    request.send(op.get_text("address"))
}

fn send_message(op: &Op) -> Result<Value, HostError> {
    let call = start_call(op)?;
    let update_count = match op.get_text("then") {
        "wait" | "wait-cancel" => 0,
        "cancel" | "leave" => 1,
        _ => usize::MAX,
    };
    let updates = std::iter::from_fn(|| call.next().transpose()).take(update_count);
    let updates = updates.map(|update| Ok(render::render_update(&update?))).collect::<Result<Vec<_>, HostError>>()?;
    match op.get_text("then") {
        "cancel" => call.cancel()?,
        "wait-cancel" => call.wait().and_then(|_| call.cancel())?,
        "leave" => {
            std::mem::forget(call);
            return Ok(Value::Null);
        }
        _ => {}
    }
    Ok(render::render_report(&call.wait()?, &updates))
}

fn wait_for_calls(op: &Op) -> Result<Value, HostError> {
    let calls =
        op.get_array("calls").iter().map(|call| start_call(&Op(call.clone()))).collect::<Result<Vec<_>, _>>()?;
    let mut updates = vec![Vec::new(); calls.len()];
    let mut running = Vec::from_iter(0..calls.len());
    let mut order = Vec::new();
    while !running.is_empty() {
        let position = agents::ready(&running.iter().map(|&index| &calls[index]).collect::<Vec<_>>())?;
        match calls[running[position]].next()? {
            Some(update) => updates[running[position]].push(render::render_update(&update)),
            None => order.push(running.remove(position)),
        }
    }
    let reports = calls.iter().zip(&updates).map(|(call, updates)| Ok(render::render_report(&call.wait()?, updates)));
    Ok(json!({"order": order, "reports": reports.collect::<Result<Vec<_>, HostError>>()?}))
}
