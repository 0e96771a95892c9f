"""Run with `warren test`, or with `pytest` after `warren build` has installed the dependencies."""

from warren.testing import TestHost

from agent import agent


def test_asks_for_text_and_reverses_it() -> None:
    host = TestHost(agent)
    assert host.send("reverse").state == "input-required"
    assert host.send("Hello, A2A!").state == "completed"
    assert host.artifacts[0].text == "!A2A ,olleH"
