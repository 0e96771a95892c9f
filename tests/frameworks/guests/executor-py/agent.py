"""An executor for a2a-sdk 1.x or 0.3 that runs the steps in its message's `metadata.steps`."""

import asyncio
import uuid
from typing import Any

from a2a import types
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.tasks import TaskUpdater
from warren import Agent

IS_V1 = hasattr(types.Part, "DESCRIPTOR")
if IS_V1:
    from google.protobuf.json_format import MessageToDict, ParseDict


def to_json(value: Any) -> Any:
    return MessageToDict(value) if IS_V1 else value.model_dump(mode="json", exclude_none=True)


def create_parts(text: str | None) -> list[types.Part]:
    if text is None:
        return []
    return [types.Part(text=text) if IS_V1 else types.Part(types.TextPart(text=text))]


def parse_state(name: str) -> Any:
    return types.TaskState.Value(f"TASK_STATE_{name.upper().replace('-', '_')}") if IS_V1 else types.TaskState(name)


def get_text(container: dict[str, Any]) -> str:
    return "".join(part.get("text", "") for part in container["parts"])


def describe_context(context: RequestContext) -> dict[str, Any]:
    task = None if context.current_task is None else to_json(context.current_task)
    return {
        "user": context.call_context.user.user_name,
        "isAuthenticated": context.call_context.user.is_authenticated,
        "extensions": sorted(context.requested_extensions),
        "requestMetadata": context.metadata,
        "task": task
        and {
            "state": task["status"]["state"].removeprefix("TASK_STATE_").lower().replace("_", "-"),
            "question": get_text(task["status"]["message"]) if "message" in task["status"] else None,
            "metadata": task.get("metadata"),
            "history": [get_text(message) for message in task["history"]],
            "artifacts": [get_text(artifact) for artifact in task.get("artifacts", [])],
        },
    }


class ScriptedExecutor(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        updater = TaskUpdater(event_queue, context.task_id, context.context_id)
        for step in to_json(context.message)["metadata"]["steps"]:
            await self.run_step(step, context, updater)

    async def run_step(self, step: dict[str, Any], context: RequestContext, updater: TaskUpdater) -> None:
        parts = create_parts(step.get("text"))
        match step["op"]:
            case "task":
                status = types.TaskStatus(state=parse_state("submitted"))
                created = types.Task(id=context.task_id, context_id=context.context_id, status=status)
                await updater.event_queue.enqueue_event(context.current_task or created)
            case "status":
                message = updater.new_agent_message(parts) if parts else None
                await updater.update_status(parse_state(step["state"]), message, metadata=step.get("metadata"))
            case "chunk":
                await updater.add_artifact(parts, "answer", append=step.get("append"), last_chunk=step.get("last"))
            case "echo":
                extensions = list(context.message.extensions or [])
                await updater.add_artifact(
                    context.message.parts, "echo", "Echo", metadata={"count": 1}, extensions=extensions
                )
            case "describe":
                data = {"data": describe_context(context)}
                part = ParseDict(data, types.Part()) if IS_V1 else types.Part(types.DataPart(**data))
                await updater.add_artifact([part], "context")
            case "reply":
                role = types.Role.ROLE_AGENT if IS_V1 else types.Role.agent
                reply = types.Message(message_id=str(uuid.uuid4()), role=role, parts=parts, metadata={"count": 1})
                await updater.event_queue.enqueue_event(reply)
            case "wait":
                await asyncio.sleep(600)
            case _:
                raise ValueError(step["text"])

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()
        print(f"Canceled task {context.task_id}")


card = types.AgentCard(
    name="Scripted",
    description="Runs steps",
    version="2.0.0",
    provider=types.AgentProvider(organization="Example", url="https://example.com"),
    capabilities=types.AgentCapabilities(
        extensions=[types.AgentExtension(uri="https://example.com/extension", params={"level": 2})]
    ),
    default_input_modes=["*/*"],
    default_output_modes=["text/plain"],
    skills=[
        types.AgentSkill(id="run", name="Run", description="Runs steps", tags=["test"], examples=["Run these"]),
        types.AgentSkill(id="draw", name="Draw", description="Draws", tags=["test"], output_modes=["image/png"]),
    ],
    **({} if IS_V1 else {"url": "http://localhost"}),
)

agent = Agent.from_executor(ScriptedExecutor(), card)
