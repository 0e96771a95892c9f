"""Passes natively. It ignores the outcome, so only an exception from `send` can fail it under `warren test`."""

from warren.testing import TestHost

from agent import agent


def test_runs_a_process() -> None:
    host = TestHost(agent, skill="run-process")
    host.send("go")
    assert host.artifacts[0].text == "started"
