"""Runs a graph as one turn of a task."""

from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from typing import Any, cast

from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig
from langgraph.pregel import Pregel
from langgraph.types import Command, Interrupt, StateSnapshot
from pydantic_core import to_jsonable_python

from .._content import Content, Message, Part
from .._outcome import Outcome, completed, failed, input_required
from .._task import Task, TextStream


async def run_graph(
    graph: Pregel[Any, Any, Any, Any],
    task: Task,
    message: Message,
    *,
    input: Any = None,
    output: Callable[[Any], Content | Message | None] | None = None,
    config: RunnableConfig | None = None,
    context: Any = None,
) -> Outcome:
    """Runs `graph` on the thread of the task's context, and streams the text of each AI message as an artifact.

    `interrupt(value)` ends the turn as input-required, with `value` as the question. The task's next message resumes
    the graph: `interrupt` returns its data part, or else its text. This function uses the task's saved state.

    `input` starts a new task, and defaults to the text of `message` under the key `messages`. `output` maps the final
    state to the task's status message. `config` and `context` are passed to the graph.
    """
    config = {**(config or {})}
    config["configurable"] = {"thread_id": task.context_id, **config.get("configurable", {})}
    task.working()
    if (suspension := task.load()) is None:
        graph_input = {"messages": [{"role": "user", "content": message.text}]} if input is None else input
    elif suspension["checkpoint_id"] != _get_checkpoint_id(await graph.aget_state(config)):
        return failed("the question has expired: another task has since run the graph on this thread")
    elif suspension["interrupt_id"] is None:
        graph_input = None
    else:
        has_data = any(part.kind == "data" for part in message.parts)
        graph_input = Command(resume={suspension["interrupt_id"]: message.data if has_data else message.text})

    events = graph.astream(graph_input, config, context=context, stream_mode=["messages", "updates"], subgraphs=True)
    interrupts = await _forward_events(task, cast(AsyncIterator[tuple[tuple[str, ...], str, Any]], events))
    snapshot = await graph.aget_state(config)
    if not interrupts and not snapshot.next:
        return completed(output(snapshot.values) if output else None)

    # Parallel interrupts are asked one per turn. A static breakpoint has no interrupt, and any message resumes it.
    interrupt_id = interrupts[0].id if interrupts else None
    task.save({"checkpoint_id": _get_checkpoint_id(snapshot), "interrupt_id": interrupt_id})
    question = interrupts[0].value if interrupts else f"Paused before {', '.join(snapshot.next)}."
    return input_required(question if isinstance(question, str) else Part(data=to_jsonable_python(question)))


async def _forward_events(task: Task, events: AsyncIterator[tuple[tuple[str, ...], str, Any]]) -> list[Interrupt]:
    """Writes AI text to the task, and returns the interrupts that stopped the graph."""
    streams: defaultdict[str | None, TextStream] = defaultdict(task.stream_text)
    interrupts: list[Interrupt] = []
    async for namespace, mode, payload in events:
        if mode == "messages":
            if isinstance(payload[0], AIMessage) and (text := payload[0].text):
                streams[payload[0].id].write(str(text))
        elif not namespace and isinstance(payload, dict):
            interrupts += payload.get("__interrupt__", ())
    for stream in streams.values():
        stream.finish()
    return interrupts


def _get_checkpoint_id(snapshot: StateSnapshot) -> str | None:
    return cast(str | None, snapshot.config["configurable"].get("checkpoint_id"))
