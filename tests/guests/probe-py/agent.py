"""The probe in Python. The Rust probe's top comment lists the ops."""

import asyncio
import itertools
import json
import random
import secrets
import sys
import time
from typing import Any

import warren
from warren import Agent, Artifact, Extension, HostError, Message, Part, Task, agents, http, log, models, state, tools

agent = Agent(
    "Probe",
    "Calls any import on request",
    version="1.2.3",
    provider=("Warren", "https://example.com/warren"),
    input_modes=["*/*"],
    output_modes=["*/*"],
    extensions=[Extension("urn:warren:test:probe", "Marks nothing", params={"level": 1})],
    resumable=True,
)

Op = dict[str, Any]
counter = itertools.count(1)


def is_op(part: Part) -> bool:
    return isinstance(part.data, dict) and "op" in part.data


def build_reply(op: Op) -> Message | None:
    if op.get("noParts"):
        return Message([])
    return Message([Part(op["text"])], op.get("metadata"), op.get("extensions", [])) if "text" in op else None


@agent.skill("probe", name="Probe", tags=["probe"])
def run_ops(task: Task, message: Message) -> warren.Outcome | None:
    """Runs the ops in the message's data parts"""
    for op in [part.data for part in message.parts if is_op(part)] or [{"op": "message"}]:
        if op["op"] == "end":
            outcome: warren.Outcome = getattr(warren, op["state"].replace("-", "_"))(build_reply(op))
            return outcome
        if op["op"] == "throw":
            raise ValueError(op["text"])
        try:
            result = {"ok": run_op(task, message, op)}
        except HostError as error:
            result = {"error": {"code": error.code, "message": error.message}}
        task.artifact(result, name="result")
    return None


@agent.skill("probe-other", name="Other", tags=["other"], input_modes=["text/x-probe-other"])
async def run_other_skill(task: Task, message: Message) -> str:
    """Shows that skills reach their own handlers"""
    return " ".join(await asyncio.gather(asyncio.sleep(0.002, "other"), asyncio.sleep(0.001, "skill")))


@agent.on_cancel
def record_cancel(task: Task) -> None:
    record = task.load("")
    if record.startswith('{"op"'):
        try:
            record = json.dumps(run_op(task, Message([]), json.loads(record)), separators=(",", ":"))
        except HostError as error:
            record = f"{error.code}: {error.message}"
    state.agent.set(f"canceled/{task.id}", record.encode())


def run_op(task: Task, message: Message, op: Op) -> Any:
    match op["op"]:
        case "task":
            return {
                "id": task.id,
                "contextId": task.context_id,
                "skill": task.skill,
                "tenant": task.tenant,
                "caller": task.caller,
                "scopes": task.scopes,
                "requestMetadata": task.request_metadata or None,
                "acceptedOutputModes": task.accepted_output_modes,
                "activeExtensions": task.active_extensions,
                "restarts": task.restarts,
                "saved": task.load(),
            }
        case "message":
            return render_message(message)
        case "echo":
            task.artifact([part for part in message.parts if not is_op(part)], name="echo")
        case "history":
            return [render_message(entry) for entry in task.history(op.get("limit"))]
        case "artifacts":
            return [render_artifact(artifact) for artifact in task.artifacts()]
        case "receive":
            return render_message(task.receive(op.get("waitMs", 0) / 1000))
        case "working":
            task.working(build_reply(op))
        case "emit":
            options = {
                key: op[key] for key in ("id", "name", "description", "metadata", "extensions", "append") if key in op
            }
            return task.artifact(op["text"], last=op.get("last", False), save=op.get("checkpoint"), **options)
        case "stream":
            stream = task.stream()
            for chunk in op["chunks"][:-1]:
                stream.write(chunk)
            return stream.finish(op["chunks"][-1])
        case "checkpoint":
            task.save(op["state"])
        case "flush":
            task.flush()
        case "sleep":
            time.sleep(op["ms"] / 1000)
        case "log" if op.get("level") in ("stdout", "stderr"):
            print(op["text"], file=getattr(sys, op["level"]))
        case "log":
            log.write(op.get("level", "info"), op["text"])
        case "settings":
            return warren.settings.all()
        case "counter":
            return next(counter)
        case "random":
            return {"system": secrets.token_hex(16), "language": random.random()}
        case "clock":
            # Imported here to show that a function's imports are bundled too.
            import calendar

            return calendar.timegm(time.gmtime()) * 1000
        case _:
            return run_service_op(op)
    return None


def run_service_op(op: Op) -> Any:
    store = state.context if op.get("scope") == "context" else state.agent
    value, expected = (op[key].encode() if op.get(key) is not None else None for key in ("value", "expected"))
    match op["op"]:
        case "state-get":
            return None if (stored := store.get(op["key"])) is None else stored.decode()
        case "state-set":
            return store.delete(op["key"]) if value is None else store.set(op["key"], value)
        case "state-swap":
            return store.compare_and_swap(op["key"], expected, value)
        case "state-keys":
            return store.keys(op.get("prefix", ""))
        case "state-increment":
            return store.update(op["key"], lambda count: count + 1, default=0)
        case "http":
            response = http.request(
                op.get("method", "GET"),
                op["url"],
                headers=op.get("headers", {}),
                body=op.get("body", ""),
                timeout=op.get("timeoutMs", 30_000) / 1000,
            )
            if op.get("then") == "drop":
                return None
            return {"status": response.status, "headers": response.headers, "body": response.text}
        case "models":
            return models.granted()
        case "chat":
            return run_chat(op)
        case "tools":
            return [
                {
                    "server": tool.server,
                    "name": tool.name,
                    "description": tool.description,
                    "inputSchema": tool.input_schema,
                }
                for tool in tools.granted()
            ]
        case "tool":
            output = tools.call(op["server"], op["name"], op.get("arguments"))
            return {"parts": [render_part(part) for part in output.parts], "isError": output.is_error}
        case "agents":
            return [vars(peer) | {"skills": [skill.id for skill in peer.skills]} for peer in agents.granted()]
        case "send":
            return send_message(op)
        case "send-all":
            return wait_for_calls([start_call(call) for call in op["calls"]])
        case "cancel-task":
            return agents.cancel_task(op["address"], op["taskId"])
    raise ValueError(f"unknown op `{op['op']}`")


def run_chat(op: Op) -> Op:
    chat = models.chat(
        op["text"],
        model=op.get("model", "default"),
        system=op.get("system"),
        tools=[models.Tool(tool["name"], tool["description"], tool["inputSchema"]) for tool in op.get("tools", [])],
        output_schema=op.get("outputSchema"),
        **op.get("options", {}),
    )
    pieces, answer = list(chat), chat.finish()
    return {
        "pieces": pieces,
        "text": answer.text,
        "toolCalls": [vars(call) for call in answer.tool_calls],
        "finishReason": answer.finish_reason,
        "inputTokens": answer.input_tokens,
        "outputTokens": answer.output_tokens,
    }


def start_call(op: Op) -> agents.Call:
    parts = ([Part(op["text"])] if "text" in op else []) + [Part(data=data) for data in op.get("data", [])]
    return agents.send(
        op["address"], parts, skill=op.get("skill"), task_id=op.get("taskId"), context_id=op.get("contextId")
    )


def send_message(op: Op) -> Op | None:
    call, then = start_call(op), op.get("then", "")
    if then == "drop":
        call.wait()
        return None
    if then == "wait-cancel":
        call.wait()
        call.cancel()
        return render_report(call.wait(), [])
    updates = list(itertools.islice(call, {"wait": 0, "cancel": 1, "leave": 1}.get(then)))
    if then == "cancel":
        call.cancel()
    return None if then == "leave" else render_report(call.wait(), updates)


def wait_for_calls(calls: list[agents.Call]) -> Op:
    updates: list[list[agents.Status | agents.Chunk]] = [[] for _ in calls]
    running, order = list(range(len(calls))), []
    while running:
        position = agents.ready([calls[index] for index in running])
        if update := calls[running[position]].next():
            updates[running[position]].append(update)
        else:
            order.append(running.pop(position))
    return {
        "order": order,
        "reports": [
            render_report(call.wait(), call_updates) for call, call_updates in zip(calls, updates, strict=True)
        ],
    }


def render_part(part: Part) -> Op:
    content = {part.kind: getattr(part, part.kind)} if part.raw is None else {"bytes": list(part.raw)}
    return content | {"mediaType": part.media_type, "filename": part.filename, "metadata": part.metadata}


def render_container(item: Message | Artifact) -> Op:
    parts = [render_part(part) for part in item.parts]
    return {"id": item.id, "parts": parts, "metadata": item.metadata, "extensions": item.extensions}


def render_message(message: Message | None) -> Op | None:
    if message is None:
        return None
    return render_container(message) | {
        "role": message.role,
        "text": message.text,
        "referenceTaskIds": message.reference_task_ids,
    }


def render_artifact(artifact: Artifact) -> Op:
    return render_container(artifact) | {"name": artifact.name, "description": artifact.description}


def render_update(update: agents.Status | agents.Chunk) -> Op:
    if isinstance(update, agents.Status):
        return {"state": update.state, "text": update.message and update.message.text}
    return {"artifact": render_artifact(update.artifact), "append": update.append, "last": update.last}


def render_report(report: agents.Report, updates: list[agents.Status | agents.Chunk]) -> Op:
    return {
        "updates": [render_update(update) for update in updates],
        "taskId": report.task_id,
        "contextId": report.context_id,
        "state": report.state,
        "message": render_message(report.message),
        "artifacts": [render_artifact(artifact) for artifact in report.artifacts],
        "text": report.text,
    }
