"""Runs the graph that the message's `metadata.graph` names, and returns its `log` and the size of its storage."""

import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Annotated, Any, TypedDict

from langgraph.channels import DeltaChannel
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt
from warren import Agent, Message, Outcome, Task, state
from warren.langgraph import Checkpointer, run_graph

LARGE_TEXT_REPEAT_COUNT = 1_000_000


class State(TypedDict, total=False):
    text: str
    log: Annotated[list[Any], operator.add]


class TextState(TypedDict):
    text: str


def concatenate_writes(log: list[Any], writes: Sequence[list[Any]]) -> list[Any]:
    return [*log, *itertools.chain(*writes)]


class DeltaState(TypedDict, total=False):
    text: str
    log: Annotated[list[Any], DeltaChannel(concatenate_writes, snapshot_frequency=4)]


Node = Callable[[Any], dict[str, Any]]


def build_sequence(schema: type, **nodes: Node) -> StateGraph:
    return StateGraph(schema).add_sequence([*nodes.items()]).add_edge(START, next(iter(nodes)))


def append_text(values: Any) -> dict[str, Any]:
    return {"log": [values["text"]]}


def ask_twice(values: Any) -> dict[str, Any]:
    return {"log": [interrupt("First?"), interrupt({"question": 2})]}


def verify_text(values: Any) -> dict[str, Any]:
    interrupt("Continue?")
    return {"log": [values["text"] == "a🐇" * LARGE_TEXT_REPEAT_COUNT], "text": ""}


def invoke_graph(values: Any) -> dict[str, Any]:
    return {"log": [asking_subgraph.invoke({"text": ""})["text"]]}


def await_message(values: Any) -> dict[str, Any]:
    task = Task()
    task.working("Waiting")
    return {"log": [task.receive(600).text]}


asking_subgraph = build_sequence(TextState, ask=lambda _: {"text": f"right={interrupt('Right?')}"}).compile()
copying_subgraph = build_sequence(TextState, copy=lambda values: {"text": values["text"]}).compile()
parallel = build_sequence(State, left=lambda _: {"log": [f"left={interrupt('Left?')}"]})
parallel.add_node("right", invoke_graph).add_edge(START, "right")

BUILDERS = {
    "append": build_sequence(State, copy=copying_subgraph, append=append_text),
    "delta": build_sequence(DeltaState, append=append_text),
    "questions": build_sequence(State, ask=ask_twice),
    "parallel": parallel,
    "large": build_sequence(State, fill=lambda _: {"text": "a🐇" * LARGE_TEXT_REPEAT_COUNT}, verify=verify_text),
    "breakpoint": build_sequence(State, paused=append_text),
    "blocking": build_sequence(State, receive=await_message),
}
GRAPHS = {
    name: builder.compile(Checkpointer(), interrupt_before=["paused"] if name == "breakpoint" else None)
    for name, builder in BUILDERS.items()
}

agent = Agent("graphs", "Runs graphs", input_modes=["*/*"])


def describe_result(values: dict[str, Any]) -> dict[str, Any]:
    sizes = [len(state.context.get(key)) for key in state.context.keys()]  # noqa: SIM118
    return {"log": values["log"], "keyCount": len(sizes), "storedSize": sum(sizes)}


@agent.skill("run")
async def run_named_graph(task: Task, message: Message) -> Outcome:
    graph = GRAPHS[message.metadata["graph"]]
    config = {"configurable": message.metadata.get("configurable", {})}
    return await run_graph(graph, task, message, input={"text": message.text}, output=describe_result, config=config)
