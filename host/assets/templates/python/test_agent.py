from warren.testing import TestHost

from agent import agent


def test_reverses():
    host = TestHost(agent)
    assert host.send("abc").state == "completed"
    assert host.artifacts[0].text == "cba"
