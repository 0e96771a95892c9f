"""What only the Python TestHost does. `test_fixtures.py` covers what it shares with the real host."""

import pytest
from warren import Agent, Message, Task, agents, state
from warren.testing import TestHost

from agent import agent


def test_canceled_calls_are_recorded():
    host = TestHost(agent, on_send=lambda request: agents.Report("completed", task_id="t"))
    host.send({"op": "send", "address": "peer", "text": "ping", "then": "cancel"})
    assert host.canceled == [("peer", "t")]


def test_keys_are_listed_past_one_page():
    keys = [f"{number:04}" for number in range(2000)]
    host = TestHost(agent, stored={("agent", key): b"" for key in keys})
    host.send({"op": "state-keys"})
    assert host.artifacts[0].data == {"ok": keys}


def test_async_handlers_run_and_exceptions_reach_the_test():
    assert TestHost(agent, skill="probe-other").send("hi").text == "other skill"
    with pytest.raises(ValueError, match="expected failure"):
        TestHost(agent).send({"op": "throw", "text": "expected failure"})


def test_native_output_is_copied_when_it_is_emitted() -> None:
    mutating_agent = Agent("Mutating")

    @mutating_agent.skill("mutate")
    def mutate_output(task: Task, message: Message) -> None:
        data = {"items": [1]}
        task.artifact(data)
        data["items"].append(2)

    host = TestHost(mutating_agent)
    host.send("go")
    assert host.artifacts[0].data == {"items": [1]}


def test_native_update_retries_start_from_the_default() -> None:
    conflicting_agent = Agent("Conflicting", "Fails compare-and-swap twice")
    attempts = []

    def append_name(names: list[str]) -> list[str]:
        attempts.append(list(names))
        if len(attempts) == 1:
            state.agent.save("names", ["concurrent"])
        elif len(attempts) == 2:
            state.agent.delete("names")
        names.append("own")
        return names

    @conflicting_agent.skill("update")
    def update_names(task: Task, message: Message) -> str:
        return ",".join(state.agent.update("names", append_name, default=[]))

    assert TestHost(conflicting_agent).send("go").text == "own"
    assert attempts == [[], ["concurrent"], []]
